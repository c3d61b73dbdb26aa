// Tells a file's format from its content, and says what to do with the files that people mistake for models.
#include "base/arithmetic.h"
#include "formats/protobuf.h"

#include <string.h>

enum { TEXT_SAMPLE_BYTES = 4096 };

typedef struct Signature {
    size_t offset;
    const char *magic;
    Format *format;
    const char *instead; // what the file is, where there is no format for it
} Signature;

#define CHECKPOINT "a PyTorch checkpoint, a Keras file or another archive; export the model to ONNX"
#define SAVED_MODEL "a TensorFlow SavedModel; freeze it into one graph, or convert it with tf2onnx"
#define UTF16 "UTF-16 text; save it as UTF-8"
#define COMPRESSED "a compressed file; unpack it first"
#define CAFFE "a Caffe network; convert it to ONNX"

static const Signature binary_signatures[] = {
    {0, "\xd7\x41", read_denoiser},
    {0, "PK\x03\x04", NULL, "a zip file: " CHECKPOINT},
    {0, "\x80\x02", NULL, "a Python pickle: " CHECKPOINT},
    {0, "\x80\x04\x95", NULL, "a Python pickle: " CHECKPOINT},
    {0, "\x89HDF", NULL, "an HDF5 file, as Keras saves; export the model to ONNX"},
    {4, "TFL3", NULL, "a TensorFlow Lite model; convert it with tf2onnx"},
    {4, "ORTM", NULL, "in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {0, "GGUF", NULL, "a GGUF file, which holds weights but no graph"},
    {0, "\x93NUMPY", NULL, "a NumPy array, not a model"},
    {0, "\x89PNG", NULL, "a picture, not a model"},
    {0, "\xff\xd8\xff", NULL, "a picture, not a model"},
    {0, "\x1f\x8b", NULL, COMPRESSED},
    {0,
     "\xfd"
     "7zXZ",
     NULL, COMPRESSED},
    {0, "\xff\xfe", NULL, UTF16},
    {0, "\xfe\xff", NULL, UTF16},
};

// By a text's first words.
static const Signature text_signatures[] = {
    {0, "version https://git-lfs", NULL, "a Git LFS pointer, not the model itself; fetch that with \"git lfs pull\""},
    {0, "node", read_tensorflow},
    {0, "library", read_tensorflow},
    {0, "version", read_tensorflow},
    {0, "ir_version", read_onnx},
    {0, "producer_", read_onnx},
    {0, "opset_import", read_onnx},
    {0, "graph", read_onnx},
    {0, "doc_string", read_onnx},
    {0, "domain", read_onnx},
    {0, "model_version", read_onnx},
    {0, "metadata_props", read_onnx},
    {0, "functions", read_onnx},
    {0, "saved_model_schema_version", NULL, SAVED_MODEL},
    {0, "meta_graphs", NULL, SAVED_MODEL},
    {0, "layer", NULL, CAFFE},
    {0, "7767517", NULL, "an ncnn network; use the ONNX file that it was made from"},
    {0, "<?xml", NULL, "XML, such as OpenVINO's format or a server's reply, not an ONNX or TensorFlow model"},
    {0, "<!", NULL, "a web page, not a model; download the raw file"},
    {0, "<html", NULL, "a web page, not a model; download the raw file"},
    {0, "<", NULL, "markup, or ONNX's own text syntax; save the model in binary or protobuf text form"},
    {0, "{", NULL, "JSON; save the model in binary or protobuf text form"},
};

static Format *match(Reader *reader, const uint8_t *start, const Signature *signatures, size_t count) {
    size_t size = (size_t)(reader->bytes + reader->size - start);
    for (const Signature *signature = signatures; signature < signatures + count; signature++) {
        size_t length = strlen(signature->magic);
        if (size < signature->offset + length || memcmp(start + signature->offset, signature->magic, length) != 0)
            continue;
        if (signature->instead) DAMAGED(reader, "this is %s", signature->instead);
        return signature->format;
    }
    return NULL;
}

// Both binary formats have a tag that is a control character among their first bytes.
static bool looks_like_text(const Reader *reader) {
    for (size_t i = 0; i < reader->size && i < TEXT_SAMPLE_BYTES; i++)
        if (reader->bytes[i] < '\t' || (reader->bytes[i] > '\r' && reader->bytes[i] < ' ')) return false;
    return true;
}

// A small length in 64 bits, then JSON.
static bool is_safetensors(const Reader *reader) {
    return reader->size > 10 && memcmp(reader->bytes + 4, "\0\0\0\0{\"", 6) == 0;
}

// Field 1 of a GraphDef is a node, and that of an ONNX model a number. So is that of a SavedModel, always 1, whose
// field 2 holds messages where ONNX has a producer's name, and that of an ONNX tensor, whose field 2 is a number.
static Format *recognize_protobuf(Reader *reader) {
    enum { ONNX_GRAPH = 7 };
    Bytes bytes = {reader->bytes, reader->bytes + reader->size};
    WireField first, second;
    wire_next(&bytes, &first);
    if (first.number == 1 && first.type == WIRE_BYTES) return read_tensorflow;
    if (first.number == 1 && first.type == WIRE_VARINT) {
        bool whole = wire_next(&bytes, &second);
        if (second.number && second.number <= 2 && second.type == WIRE_VARINT)
            DAMAGED(reader, "this is an ONNX tensor, not a model");
        if (whole && second.number == 2 && second.content.next < second.content.end && *second.content.next < ' ')
            DAMAGED(reader, "this is " SAVED_MODEL);
        return read_onnx;
    }
    // Fields may come in any order.
    bytes.next = reader->bytes;
    while (wire_next(&bytes, &first)) {
        if (first.type == WIRE_BYTES && first.number == ONNX_GRAPH) return read_onnx;
        if (first.type == WIRE_BYTES && first.number == 1) return read_tensorflow;
    }
    return NULL;
}

Format *recognize_format(Reader *reader) {
    if (!reader->size) DAMAGED(reader, "the file is empty");
    if (is_safetensors(reader))
        DAMAGED(reader, "this is a safetensors file, which holds weights but no graph; export the model to ONNX");
    Format *format = match(reader, reader->bytes, binary_signatures, COUNT_OF(binary_signatures));
    if (format) return format;
    reader->is_text = looks_like_text(reader);
    format = reader->is_text ? match(reader, protobuf_text_start(reader), text_signatures, COUNT_OF(text_signatures))
                             : recognize_protobuf(reader);
    if (!format) DAMAGED(reader, "this is not an ONNX model, a TensorFlow frozen graph or Open Image Denoise weights");
    return format;
}
