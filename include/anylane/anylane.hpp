// Anylane for C++17: objects that free themselves, and exceptions for failures. anylane.h and graph.h say what each
// call does and which threads may make it. Copies of an object share it, and `get()` gives the C handle.
#ifndef ANYLANE_ANYLANE_HPP
#define ANYLANE_ANYLANE_HPP

#include <anylane/anylane.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace anylane {

class Error : public std::runtime_error {
  public:
    Error(anl_status status, const std::string &message) : std::runtime_error(message), status_(status) {
    }
    anl_status status() const noexcept {
        return status_;
    }

  private:
    anl_status status_;
};

// For calls into the C API.
inline void check(anl_status status) {
    if (status != ANL_OK) throw Error(status, anl_error_message());
}

using Shape = std::vector<int64_t>;
using Names = std::vector<std::string>;

// Halves have no C++ type: give the Tensor an anl_dtype, and map it through the C API.
template <class T> inline constexpr anl_dtype dtype_of = ANL_DTYPE_NONE;
template <> inline constexpr anl_dtype dtype_of<float> = ANL_FLOAT32;
template <> inline constexpr anl_dtype dtype_of<double> = ANL_FLOAT64;
template <> inline constexpr anl_dtype dtype_of<bool> = ANL_BOOL;
template <> inline constexpr anl_dtype dtype_of<int8_t> = ANL_INT8;
template <> inline constexpr anl_dtype dtype_of<int16_t> = ANL_INT16;
template <> inline constexpr anl_dtype dtype_of<int32_t> = ANL_INT32;
template <> inline constexpr anl_dtype dtype_of<int64_t> = ANL_INT64;
template <> inline constexpr anl_dtype dtype_of<uint8_t> = ANL_UINT8;
template <> inline constexpr anl_dtype dtype_of<uint16_t> = ANL_UINT16;
template <> inline constexpr anl_dtype dtype_of<uint32_t> = ANL_UINT32;
template <> inline constexpr anl_dtype dtype_of<uint64_t> = ANL_UINT64;

struct TensorInfo {
    std::string name;
    anl_dtype dtype = ANL_DTYPE_NONE;
    std::optional<Shape> shape = {}; // empty if the rank is unknown
};

namespace detail {

template <class T> class Handle {
  public:
    T *get() const noexcept {
        return pointer_.get();
    }

  protected:
    explicit Handle(std::shared_ptr<T> pointer) : pointer_(std::move(pointer)) {
    }

    template <class Create, class... Arguments>
    Handle(void (*destroy)(T *), Create create, const Arguments &...arguments) {
        T *created = nullptr;
        check(create(arguments..., &created));
        pointer_.reset(created, destroy);
    }

    std::shared_ptr<T> pointer_;
};

// Lends a value to a C call that takes its address.
template <class T> const T *address(const T &value) {
    return &value;
}

inline anl_shape to_c(const Shape &dims) {
    if (dims.size() > ANL_MAX_RANK) throw Error(ANL_ERROR_ARGUMENT, "a shape has more than ANL_MAX_RANK dimensions");
    anl_shape shape = {static_cast<int>(dims.size()), {}};
    std::copy(dims.begin(), dims.end(), shape.dims);
    return shape;
}

inline const char *to_c(const std::string &text) {
    return text.c_str();
}

inline anl_tensor_info to_c(const TensorInfo &info) {
    return {info.name.c_str(), info.dtype, info.shape ? to_c(*info.shape) : anl_shape{ANL_UNKNOWN, {}}};
}

template <class T> auto each_to_c(const std::vector<T> &items) {
    std::vector<decltype(to_c(items[0]))> result;
    for (const T &item : items) result.push_back(to_c(item));
    return result;
}

inline Shape from_c(const anl_shape &shape) {
    return Shape(shape.dims, shape.dims + shape.rank);
}

inline TensorInfo from_c(const anl_tensor_info &info) {
    return {info.name, info.dtype, info.shape.rank == ANL_UNKNOWN ? std::nullopt : std::optional(from_c(info.shape))};
}

template <class T> std::vector<TensorInfo> list(const anl_tensor_info *(*item)(const T *, size_t), const T *owner) {
    std::vector<TensorInfo> result;
    while (const anl_tensor_info *info = item(owner, result.size())) result.push_back(from_c(*info));
    return result;
}

inline void check_count(const Shape &shape, size_t count) {
    size_t needed = 1;
    for (int64_t size : shape) needed *= static_cast<size_t>(size);
    if (needed != count)
        throw Error(ANL_ERROR_ARGUMENT,
                    "the shape needs " + std::to_string(needed) + " elements, not " + std::to_string(count));
}

} // namespace detail

inline std::vector<anl_device_info> devices() {
    std::vector<anl_device_info> result(ANL_MAX_DEVICES);
    size_t count = 0;
    check(anl_list_devices(result.data(), &count));
    result.resize(count);
    return result;
}

class Context : public detail::Handle<anl_context> {
  public:
    explicit Context(const anl_context_options &options) : Handle(anl_context_destroy, anl_context_create, &options) {
    }
    explicit Context(const std::string &device = "auto", int threads = 0) : Context(options_for(device, threads)) {
    }

    const anl_device_info &device() const {
        return *anl_context_device(get());
    }
    std::string reason() const {
        return anl_context_reason(get());
    }
    anl_memory_usage memory() const {
        return anl_context_memory(get());
    }

    // Takes over a context that a call of vulkan.h or opencl.h made.
    static Context adopt(anl_context *context) {
        return Context(std::shared_ptr<anl_context>(context, anl_context_destroy));
    }

  private:
    friend class Model;
    explicit Context(std::shared_ptr<anl_context> pointer) : Handle(std::move(pointer)) {
    }

    static anl_context_options options_for(const std::string &device, int threads) {
        anl_context_options options = {};
        options.device = device.c_str();
        options.threads = threads;
        return options;
    }
};

struct Attribute;

class Graph : public detail::Handle<anl_graph> {
  public:
    Graph() : Handle(anl_graph_destroy, anl_graph_create) {
    }
    explicit Graph(const std::string &path) : Handle(anl_graph_destroy, anl_graph_read_file, path.c_str()) {
    }
    Graph(const void *data, size_t size) : Handle(anl_graph_destroy, anl_graph_read_buffer, data, size) {
    }

    void add_input(const std::string &name, anl_dtype dtype, const Shape &shape) {
        check(anl_graph_add_input(get(), detail::address(detail::to_c(TensorInfo{name, dtype, shape}))));
    }

    template <class T> void add_constant(const std::string &name, const Shape &shape, const std::vector<T> &elements) {
        detail::check_count(shape, elements.size());
        check(anl_graph_add_constant(get(), detail::address(detail::to_c(TensorInfo{name, dtype_of<T>, shape})),
                                     elements.data()));
    }

    void add_node(const std::string &operator_name, const Names &inputs, const Names &outputs);
    void add_node(const std::string &operator_name, const Names &inputs, const Names &outputs,
                  const std::vector<Attribute> &attributes, int opset = 0);
    void add_output(const std::string &name) {
        check(anl_graph_add_output(get(), name.c_str()));
    }

    void join(const Graph &second, const std::vector<anl_connection> &connections) {
        check(anl_graph_join(get(), second.get(), connections.data(), connections.size()));
    }

    void cut(const std::vector<TensorInfo> &inputs, const Names &outputs) {
        check(anl_graph_cut(get(), detail::each_to_c(inputs).data(), inputs.size(), detail::each_to_c(outputs).data(),
                            outputs.size()));
    }

    void carry_state(const anl_connection &connection) {
        check(anl_graph_carry_state(get(), &connection));
    }

    std::vector<TensorInfo> inputs() const {
        return detail::list(anl_graph_input, get());
    }
    std::vector<TensorInfo> outputs() const {
        return detail::list(anl_graph_output, get());
    }
};

// Such as {"axis", 1}, {"alpha", 0.2f}, {"mode", "linear"} or {"pads", Shape{1, 1, 1, 1}}.
struct Attribute {
    std::string name;
    std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>, Graph> value;
};

inline void Graph::add_node(const std::string &operator_name, const Names &inputs, const Names &outputs) {
    add_node(operator_name, inputs, outputs, {});
}

inline void Graph::add_node(const std::string &operator_name, const Names &inputs, const Names &outputs,
                            const std::vector<Attribute> &attributes, int opset) {
    struct Converter {
        anl_attribute &to;
        anl_attribute_type operator()(int64_t value) {
            return to.integer = value, ANL_ATTRIBUTE_INT;
        }
        anl_attribute_type operator()(float value) {
            return to.real = value, ANL_ATTRIBUTE_FLOAT;
        }
        anl_attribute_type operator()(const std::string &value) {
            return to.string = value.c_str(), ANL_ATTRIBUTE_STRING;
        }
        anl_attribute_type operator()(const Graph &value) {
            return to.graph = value.get(), ANL_ATTRIBUTE_GRAPH;
        }
        anl_attribute_type operator()(const std::vector<int64_t> &values) {
            return to.count = values.size(), to.integers = values.data(), ANL_ATTRIBUTE_INTS;
        }
        anl_attribute_type operator()(const std::vector<float> &values) {
            return to.count = values.size(), to.reals = values.data(), ANL_ATTRIBUTE_FLOATS;
        }
    };
    std::vector<anl_attribute> converted(attributes.size());
    for (size_t i = 0; i < attributes.size(); i++) {
        converted[i].name = attributes[i].name.c_str();
        converted[i].type = std::visit(Converter{converted[i]}, attributes[i].value);
    }
    auto input_names = detail::each_to_c(inputs), output_names = detail::each_to_c(outputs);
    anl_node node = {operator_name.c_str(), nullptr,          opset,
                     input_names.data(),    inputs.size(),    output_names.data(),
                     outputs.size(),        converted.data(), converted.size()};
    check(anl_graph_add_node(get(), &node));
}

class Model : public detail::Handle<anl_model> {
  public:
    Model(const Context &context, const std::string &path, const anl_model_options &options = {})
        : Handle(anl_model_destroy, anl_model_load, context.get(), path.c_str(), &options) {
    }
    Model(const Context &context, const Graph &graph, const anl_model_options &options = {})
        : Handle(anl_model_destroy, anl_model_create, context.get(), graph.get(), &options) {
    }

    // Where it runs, and so where to make its tensors.
    Context context() const {
        return Context(std::shared_ptr<anl_context>(pointer_, anl_model_context(get())));
    }

    std::vector<TensorInfo> inputs() const {
        return detail::list(anl_model_input, get());
    }
    std::vector<TensorInfo> outputs() const {
        return detail::list(anl_model_output, get());
    }
    size_t input_index(const std::string &name) const {
        return find(anl_model_find_input, name);
    }
    size_t output_index(const std::string &name) const {
        return find(anl_model_find_output, name);
    }

    std::optional<std::string> metadata(const std::string &key) const {
        const char *value = anl_model_metadata(get(), key.c_str());
        return value ? std::optional<std::string>(value) : std::nullopt;
    }

  private:
    template <class Find> size_t find(Find function, const std::string &name) const {
        size_t index = 0;
        check(function(get(), name.c_str(), &index));
        return index;
    }
};

class Tensor : public detail::Handle<anl_tensor> {
  public:
    Tensor(const Context &context, anl_dtype dtype, const Shape &shape)
        : Handle(anl_tensor_destroy, anl_tensor_create, context.get(), dtype, detail::address(detail::to_c(shape))) {
    }
    // Over the caller's memory.
    template <class T>
    Tensor(T *elements, const Shape &shape)
        : Handle(anl_tensor_destroy, anl_tensor_wrap, dtype_of<T>, detail::address(detail::to_c(shape)), elements) {
    }

    // Takes over a tensor that a call of sharing.h, vulkan.h or opencl.h made.
    static Tensor adopt(anl_tensor *tensor) {
        return Tensor(std::shared_ptr<anl_tensor>(tensor, anl_tensor_destroy));
    }

    anl_dtype dtype() const {
        return anl_tensor_dtype(get());
    }
    Shape shape() const {
        return detail::from_c(*anl_tensor_shape(get()));
    }
    size_t size() const {
        return anl_tensor_bytes(get()) / anl_dtype_size(dtype());
    }

    // Calls `use(T *elements)` while the tensor is mapped.
    template <class T, class Use> void map(anl_access access, Use use) const {
        if (dtype_of<T> != dtype())
            throw Error(ANL_ERROR_ARGUMENT, std::string("the tensor holds ") + anl_dtype_name(dtype()));
        void *elements = nullptr;
        check(anl_tensor_map(get(), access, &elements));
        std::unique_ptr<anl_tensor, decltype(&anl_tensor_unmap)> mapping(get(), anl_tensor_unmap);
        use(static_cast<T *>(elements));
        check(anl_tensor_unmap(mapping.release()));
    }

    template <class T> void write(const std::vector<T> &values) {
        detail::check_count(shape(), values.size());
        map<T>(ANL_WRITE, [&](T *elements) { std::copy(values.begin(), values.end(), elements); });
    }

    template <class T> std::vector<T> read() const {
        std::vector<T> values;
        map<T>(ANL_READ, [&](const T *elements) { values.assign(elements, elements + size()); });
        return values;
    }

  private:
    friend class Session;
    explicit Tensor(std::shared_ptr<anl_tensor> pointer) : Handle(std::move(pointer)) {
    }
};

class Session : public detail::Handle<anl_session> {
  public:
    explicit Session(const Model &model) : Handle(anl_session_destroy, anl_session_create, model.get()), model_(model) {
    }

    void bind_input(size_t index, const Tensor &tensor) {
        check(anl_session_bind_input(get(), index, tensor.get()));
    }
    void bind_output(size_t index, const Tensor &tensor) {
        check(anl_session_bind_output(get(), index, tensor.get()));
    }
    void bind_input(const std::string &name, const Tensor &tensor) {
        bind_input(model_.input_index(name), tensor);
    }
    void bind_output(const std::string &name, const Tensor &tensor) {
        bind_output(model_.output_index(name), tensor);
    }
    void set_shape(size_t index, const Shape &shape) {
        check(anl_session_set_shape(get(), index, detail::address(detail::to_c(shape))));
    }

    void prepare() {
        check(anl_session_prepare(get()));
    }
    void run() {
        check(anl_session_run(get()));
    }
    void submit() {
        check(anl_session_submit(get()));
    }
    void wait() {
        check(anl_session_wait(get()));
    }
    void reset() {
        check(anl_session_reset(get()));
    }

    TensorInfo output_info(size_t index = 0) {
        anl_tensor_info info;
        check(anl_session_output_info(get(), index, &info));
        return detail::from_c(info);
    }

    // The result is not to be used after the next run or binding.
    Tensor output(size_t index = 0) const {
        anl_tensor *tensor = anl_session_output(get(), index);
        if (!tensor) throw Error(ANL_ERROR_ARGUMENT, "no run has given output " + std::to_string(index));
        return Tensor(std::shared_ptr<anl_tensor>(pointer_, tensor));
    }
    Tensor output(const std::string &name) const {
        return output(model_.output_index(name));
    }

    anl_session_info describe() {
        anl_session_info info;
        check(anl_session_describe(get(), &info));
        return info;
    }

  private:
    Model model_;
};

} // namespace anylane
#endif
