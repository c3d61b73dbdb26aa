// OpenEXR files, through its C core: the first part, in scan lines or tiles, with any compression.
#include "picture/codecs.h"
#include "report.h"

#include <openexr.h>
#include <string.h>

typedef struct ExrFile {
    exr_context_t context;
    Bytes bytes;          // when reading
    FILE *stream;         // when writing
    const char *names[4]; // of the picture's channels
} ExrFile;

#define EXR_TRY(call)                               \
    do {                                            \
        exr_result_t tried = (call);                \
        if (tried != EXR_ERR_SUCCESS) return tried; \
    } while (0)

// The library prints unless it has a handler. The result's own description is message enough.
static void ignore_error(exr_const_context_t context, exr_result_t result, const char *message) {
    (void)context, (void)result, (void)message;
}

static bool exr_check(const char *path, exr_result_t result) {
    return result == EXR_ERR_SUCCESS || FAIL("%s: %s", path, exr_get_default_error_message(result));
}

static int64_t read_at(exr_const_context_t context, void *user, void *target, uint64_t size, uint64_t offset,
                       exr_stream_error_func_ptr_t fail) {
    (void)context, (void)fail;
    const Bytes *bytes = &((ExrFile *)user)->bytes;
    if (offset >= bytes->size) return 0;
    if (size > bytes->size - offset) size = bytes->size - offset;
    memcpy(target, bytes->data + offset, size);
    return (int64_t)size;
}

static int64_t size_of(exr_const_context_t context, void *user) {
    (void)context;
    return (int64_t)((ExrFile *)user)->bytes.size;
}

static int64_t write_at(exr_const_context_t context, void *user, const void *source, uint64_t size, uint64_t offset,
                        exr_stream_error_func_ptr_t fail) {
    (void)context, (void)fail;
    FILE *stream = ((ExrFile *)user)->stream;
    return fseeko(stream, (off_t)offset, SEEK_SET) == 0 ? (int64_t)fwrite(source, 1, size, stream) : -1;
}

static exr_context_initializer_t initializer_for(ExrFile *file) {
    exr_context_initializer_t initializer = EXR_DEFAULT_CONTEXT_INITIALIZER;
    initializer.error_handler_fn = ignore_error;
    initializer.user_data = file;
    initializer.read_fn = read_at;
    initializer.size_fn = size_of;
    initializer.write_fn = write_at;
    return initializer;
}

// Points each of a chunk's channels at its place in the picture; those that the picture lacks are skipped.
static void aim_channels(const ExrFile *file, exr_coding_channel_info_t *channels, int count, const Picture *picture,
                         int x, int y) {
    for (exr_coding_channel_info_t *channel = channels; channel < channels + count; channel++) {
        channel->decode_to_ptr = NULL;
        for (int index = 0; index < picture_channels(picture); index++)
            if (strcmp(channel->channel_name, file->names[index]) == 0)
                channel->decode_to_ptr =
                    picture_row(picture, y) + x * picture_pixel_bytes(picture) + index * sizeof(float);
        channel->user_data_type = EXR_PIXEL_FLOAT;
        channel->user_bytes_per_element = sizeof(float);
        channel->user_pixel_stride = (int32_t)picture_pixel_bytes(picture);
        channel->user_line_stride = (int32_t)picture->image.stride;
    }
}

// Finds channels named by `letters`, bare or all in one layer as in "normal.X", then that layer's alpha. Counts them.
static int find_channels(ExrFile *file, const exr_attr_chlist_t *list, const char *layer, size_t layer_length,
                         const char *letters) {
    int count = 0;
    for (const char *letter = letters; *letter && count == letter - letters; letter++)
        for (const exr_attr_chlist_entry_t *entry = list->entries; entry < list->entries + list->num_channels; entry++)
            if ((size_t)entry->name.length == layer_length + 1 && entry->name.str[layer_length] == *letter &&
                strncmp(entry->name.str, layer, layer_length) == 0 && entry->x_sampling == 1 &&
                entry->y_sampling == 1) {
                file->names[count++] = entry->name.str;
                break;
            }
    return count >= (int)strlen(letters) - 1 ? count : 0;
}

// Takes bare channels, else Blender's finished picture, else the only layer that has them.
static bool choose_set(const char *path, ExrFile *file, const exr_attr_chlist_t *list, const char *letters,
                       int *count) {
    if ((*count = find_channels(file, list, "", 0, letters))) return true;
    const char *first = NULL, *second = NULL;
    for (const exr_attr_chlist_entry_t *entry = list->entries; entry < list->entries + list->num_channels; entry++) {
        const char *name = entry->name.str, *dot = strrchr(name, '.');
        if (!dot || dot[1] != *letters || dot[2]) continue;
        if (!(*count = find_channels(file, list, name, (size_t)(dot + 1 - name), letters))) continue;
        if (strstr(name, "Combined.")) return true;
        *(first ? &second : &first) = name;
    }
    if (second)
        return FAIL("%s: there are several layers, with channels such as %s and %s; save the one that is meant alone",
                    path, first, second);
    *count = first ? find_channels(file, list, first, strlen(first) - 1, letters) : 0;
    return true;
}

static bool choose_channels(const char *path, ExrFile *file, const exr_attr_chlist_t *list, int *count) {
    static const char *const sets[] = {"RGBA", "XYZA", "YA"};
    for (size_t set = 0; set < COUNT_OF(sets); set++) {
        if (!choose_set(path, file, list, sets[set], count)) return false;
        if (*count) return true;
    }
    return FAIL("%s: there are no channels named R, G and B, or X, Y and Z, or Y", path);
}

static exr_result_t decode_chunk(const ExrFile *file, const exr_chunk_info_t *chunk, Picture *picture, int x, int y) {
    if (chunk->width > picture->image.width - x || chunk->height > picture->image.height - y)
        return EXR_ERR_CORRUPT_CHUNK;
    exr_decode_pipeline_t decoder = EXR_DECODE_PIPELINE_INITIALIZER;
    exr_result_t result = exr_decoding_initialize(file->context, 0, chunk, &decoder);
    if (result == EXR_ERR_SUCCESS) {
        aim_channels(file, decoder.channels, decoder.channel_count, picture, x, y);
        result = exr_decoding_choose_default_routines(file->context, 0, &decoder);
    }
    if (result == EXR_ERR_SUCCESS) result = exr_decoding_run(file->context, 0, &decoder);
    exr_decoding_destroy(file->context, &decoder);
    return result;
}

static exr_result_t decode_chunks(const ExrFile *file, int top, Picture *picture) {
    exr_storage_t storage;
    int32_t width = picture->image.width, height;
    EXR_TRY(exr_get_storage(file->context, 0, &storage));
    bool tiled = storage == EXR_STORAGE_TILED;
    if (!tiled && storage != EXR_STORAGE_SCANLINE) return EXR_ERR_FEATURE_NOT_IMPLEMENTED;
    EXR_TRY(tiled ? exr_get_tile_sizes(file->context, 0, 0, 0, &width, &height)
                  : exr_get_scanlines_per_chunk(file->context, 0, &height));
    for (int y = 0; y < picture->image.height; y += height)
        for (int x = 0; x < picture->image.width; x += width) {
            exr_chunk_info_t chunk;
            EXR_TRY(tiled ? exr_read_tile_chunk_info(file->context, 0, x / width, y / height, 0, 0, &chunk)
                          : exr_read_scanline_chunk_info(file->context, 0, top + y, &chunk));
            EXR_TRY(decode_chunk(file, &chunk, picture, x, y));
        }
    return EXR_ERR_SUCCESS;
}

static bool read_part(const char *path, ExrFile *file, Picture *picture) {
    exr_attr_box2i_t window;
    const exr_attr_chlist_t *list;
    if (!exr_check(path, exr_get_data_window(file->context, 0, &window)) ||
        !exr_check(path, exr_get_channels(file->context, 0, &list)))
        return false;
    int channels;
    if (!choose_channels(path, file, list, &channels)) return false;
    return picture_allocate(path, (int64_t)window.max.x - window.min.x + 1, (int64_t)window.max.y - window.min.y + 1,
                            format_with_channels(channels), ANL_FLOAT32, picture) &&
           exr_check(path, decode_chunks(file, window.min.y, picture));
}

bool exr_decode(const char *path, Bytes bytes, Picture *picture) {
    ExrFile file = {.bytes = bytes};
    exr_context_initializer_t initializer = initializer_for(&file);
    bool decoded =
        exr_check(path, exr_start_read(&file.context, path, &initializer)) && read_part(path, &file, picture);
    exr_finish(&file.context);
    return decoded;
}

static exr_result_t encode_chunk(const ExrFile *file, const Picture *picture, int y) {
    exr_chunk_info_t chunk;
    EXR_TRY(exr_write_scanline_chunk_info(file->context, 0, y, &chunk));
    exr_encode_pipeline_t encoder = EXR_ENCODE_PIPELINE_INITIALIZER;
    exr_result_t result = exr_encoding_initialize(file->context, 0, &chunk, &encoder);
    if (result == EXR_ERR_SUCCESS) {
        aim_channels(file, encoder.channels, encoder.channel_count, picture, 0, y);
        result = exr_encoding_choose_default_routines(file->context, 0, &encoder);
    }
    if (result == EXR_ERR_SUCCESS) result = exr_encoding_run(file->context, 0, &encoder);
    exr_encoding_destroy(file->context, &encoder);
    return result;
}

static exr_result_t write_part(ExrFile *file, const Picture *picture) {
    static const char *const grey[] = {"Y", "A"}, *const colour[] = {"R", "G", "B", "A"};
    int part, lines, channels = picture_channels(picture);
    EXR_TRY(exr_add_part(file->context, NULL, EXR_STORAGE_SCANLINE, &part));
    EXR_TRY(exr_initialize_required_attr_simple(file->context, part, picture->image.width, picture->image.height,
                                                EXR_COMPRESSION_ZIP));
    for (int index = 0; index < channels; index++) {
        file->names[index] = channels < 3 ? grey[index] : colour[index];
        EXR_TRY(exr_add_channel(file->context, part, file->names[index], EXR_PIXEL_FLOAT, EXR_PERCEPTUALLY_LOGARITHMIC,
                                1, 1));
    }
    EXR_TRY(exr_write_header(file->context));
    EXR_TRY(exr_get_scanlines_per_chunk(file->context, part, &lines));
    for (int y = 0; y < picture->image.height; y += lines) EXR_TRY(encode_chunk(file, picture, y));
    return EXR_ERR_SUCCESS;
}

bool exr_encode(const Picture *picture, const Output *output) {
    ExrFile file = {.stream = output->stream};
    exr_context_initializer_t initializer = initializer_for(&file);
    exr_result_t result = exr_start_write(&file.context, output->path, EXR_WRITE_FILE_DIRECTLY, &initializer);
    if (result == EXR_ERR_SUCCESS) result = write_part(&file, picture);
    exr_result_t finished = exr_finish(&file.context);
    return exr_check(output->path, result) && exr_check(output->path, finished);
}
