// Reading and building graphs. Names come as bytes, and arrays as (array, dtype number) pairs.
#include "native.h"

static PyObject *none_or_raise(anl_status status) {
    return check(status) ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(graph_create) {
    anl_graph *graph;
    return PyArg_ParseTuple(arguments, "") && check(anl_graph_create(&graph)) ? graph_to_python(graph) : NULL;
}

// `source` holds a path or, if `is_content`, the file's content.
FUNCTION(graph_read) {
    Py_buffer source;
    int is_content;
    anl_graph *graph;
    if (!PyArg_ParseTuple(arguments, "y*p", &source, &is_content)) return NULL;
    bool read = CHECK_UNLOCKED(is_content ? anl_graph_read_buffer(source.buf, (size_t)source.len, &graph)
                                          : anl_graph_read_file(source.buf, &graph));
    PyBuffer_Release(&source);
    return read ? graph_to_python(graph) : NULL;
}

FUNCTION(graph_add_input) {
    anl_graph *graph;
    anl_tensor_info input;
    if (!PyArg_ParseTuple(arguments, "O&yO&i", graph_from_python, &graph, &input.name, shape_from_python, &input.shape,
                          &input.dtype))
        return NULL;
    return none_or_raise(anl_graph_add_input(graph, &input));
}

static bool elements_from_python(PyObject *pair, anl_tensor_info *info, const void **data) {
    PyObject *array;
    return PyArg_ParseTuple(pair, "Oi", &array, &info->dtype) && array_locate(array, &info->shape, (void **)data);
}

FUNCTION(graph_add_constant) {
    anl_graph *graph;
    anl_tensor_info constant;
    PyObject *pair;
    const void *data;
    if (!PyArg_ParseTuple(arguments, "O&yO", graph_from_python, &graph, &constant.name, &pair) ||
        !elements_from_python(pair, &constant, &data))
        return NULL;
    return none_or_raise(anl_graph_add_constant(graph, &constant, data));
}

FUNCTION(graph_add_output) {
    anl_graph *graph;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "O&y", graph_from_python, &graph, &name)) return NULL;
    return none_or_raise(anl_graph_add_output(graph, name));
}

// From (name, type, value). Lists of numbers come as arrays of int64 or float32. Free `strings` with PyMem_Free.
static bool attribute_from_python(PyObject *tuple, anl_attribute *attribute) {
    PyObject *value;
    if (!PyArg_ParseTuple(tuple, "yiO", &attribute->name, &attribute->type, &value)) return false;
    switch (attribute->type) {
    case ANL_ATTRIBUTE_INT: return PyArg_Parse(value, "L", &attribute->integer);
    case ANL_ATTRIBUTE_FLOAT: return PyArg_Parse(value, "f", &attribute->real);
    case ANL_ATTRIBUTE_STRING: return PyArg_Parse(value, "y", &attribute->string);
    case ANL_ATTRIBUTE_STRINGS: return (attribute->strings = strings_from_python(value, &attribute->count));
    case ANL_ATTRIBUTE_GRAPH: return handle_of(value, graph_from_python, (void *)&attribute->graph);
    default:
        if (!elements_from_python(value, &attribute->tensor, &attribute->tensor_data)) return false;
        attribute->count = (size_t)attribute->tensor.shape.dims[0];
        attribute->integers = attribute->tensor_data;
        attribute->reals = attribute->tensor_data;
        return true;
    }
}

FUNCTION(graph_add_node) {
    anl_graph *graph;
    anl_node node = {0};
    PyObject *inputs, *outputs, *tuples;
    if (!PyArg_ParseTuple(arguments, "O&yyiOOO!", graph_from_python, &graph, &node.operator_name, &node.name,
                          &node.opset, &inputs, &outputs, &PyTuple_Type, &tuples))
        return NULL;
    node.attribute_count = (size_t)PyTuple_Size(tuples);
    anl_attribute *attributes = PyMem_Calloc(node.attribute_count, sizeof *attributes);
    if (!attributes) return PyErr_NoMemory();
    node.attributes = attributes;
    bool converted = (node.inputs = strings_from_python(inputs, &node.input_count)) &&
                     (node.outputs = strings_from_python(outputs, &node.output_count));
    for (size_t i = 0; converted && i < node.attribute_count; i++)
        converted = attribute_from_python(PyTuple_GetItem(tuples, (Py_ssize_t)i), &attributes[i]);
    PyObject *result = converted ? none_or_raise(anl_graph_add_node(graph, &node)) : NULL;
    for (size_t i = 0; i < node.attribute_count; i++) PyMem_Free((void *)attributes[i].strings);
    PyMem_Free(attributes);
    PyMem_Free((void *)node.inputs);
    PyMem_Free((void *)node.outputs);
    return result;
}

PyMethodDef graph_functions[] = {
    ENTRY(graph_create),
    ENTRY(graph_read),
    ENTRY(graph_add_input),
    ENTRY(graph_add_constant),
    ENTRY(graph_add_output),
    ENTRY(graph_add_node),
    {0},
};
