// Whole files in, whole files out.
#include "files.h"
#include "base/file.h"
#include "report.h"
#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// By their identities.
static json_t *protected_files;
static pthread_mutex_t protection_lock = PTHREAD_MUTEX_INITIALIZER;

static void protect_as(const char *path, const char *role) {
    char *identity = file_identity(path);
    if (!protected_files) protected_files = json_object();
    if (identity) json_object_set_new(protected_files, identity, json_string(role));
    free(identity);
}

static bool may_replace(const char *path) {
    char *identity = file_identity(path);
    const char *role = identity ? json_string_value(json_object_get(protected_files, identity)) : NULL;
    free(identity);
    return !role || FAIL("%s: not written, since that would replace %s", path, role);
}

void file_protect(const char *path) {
    pthread_mutex_lock(&protection_lock);
    protect_as(path, "an input");
    pthread_mutex_unlock(&protection_lock);
}

bool file_read(const char *path, Bytes *bytes) {
    enum { SIZE_LIMIT_GIB = 4 };
    FILE *stream = fopen(path, "rb");
    if (!stream) return FAIL("%s: %s", path, strerror(errno));
    file_protect(path);

    *bytes = (Bytes){0};
    int error = 0;
    for (size_t capacity = 1 << 18; !error && !feof(stream); capacity *= 2) {
        uint8_t *grown = capacity <= (size_t)SIZE_LIMIT_GIB << 30 ? realloc(bytes->data, capacity + 1) : NULL;
        if (!grown) {
            error = EFBIG;
            break;
        }
        bytes->data = grown;
        bytes->size += fread(grown + bytes->size, 1, capacity - bytes->size, stream);
        grown[bytes->size] = 0;
        if (ferror(stream)) error = errno;
    }
    fclose(stream);
    if (!error) return true;
    free(bytes->data);
    *bytes = (Bytes){0};
    return FAIL("%s: %s", path, strerror(error));
}

#ifdef O_TMPFILE
#define DESCRIPTORS "/proc/self/fd"

// NULL where the file system cannot do it.
static FILE *open_unnamed_beside(const char *path) {
    char *folder = format_text("%.*s.", (int)(path_name(path) - path), path);
    int descriptor = access(DESCRIPTORS, X_OK) == 0 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
    free(folder);
    return descriptor < 0 ? NULL : fdopen(descriptor, "wb");
}

static bool name_draft(Output *output) {
    if (!output->unnamed) return true;
    char *link = format_text(DESCRIPTORS "/%d", fileno(output->stream));
    output->unnamed = linkat(AT_FDCWD, link, AT_FDCWD, output->draft, AT_SYMLINK_FOLLOW) != 0;
    free(link);
    return !output->unnamed || FAIL("%s: %s", output->path, strerror(errno));
}
#else
static FILE *open_unnamed_beside(const char *path) {
    (void)path;
    return NULL;
}

static bool name_draft(Output *output) {
    return !output->unnamed;
}
#endif

bool output_check(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return true;
    pthread_mutex_lock(&protection_lock);
    bool is_free = may_replace(path);
    pthread_mutex_unlock(&protection_lock);
    return is_free;
}

// A link is kept, for it may be /dev/stdout, and that may lead to a file that has no name.
static char *find_place(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return format_text("%s", path);
    if (!S_ISREG(status.st_mode)) return NULL;
    if (!file_is_link(path)) return format_text("%s", path);
    char resolved[PATH_CAPACITY];
    return file_resolve(path, resolved) == ANL_OK ? format_text("%s", resolved) : NULL;
}

bool output_open(Output *output, const char *path) {
    static atomic_uint draft_count;
    *output = (Output){.path = path};
    if (!*path_name(path)) return FAIL("%s: this must name a file, not a folder", path);
    const char *place = output->place = find_place(path);
    if (!place && !output_check(path)) return false;
    if (place) {
        output->draft = format_text("%.*s.anylane-%d-%u%.16s", (int)(path_name(place) - place), place, (int)getpid(),
                                    draft_count++, path_extension(place));
        file_make_parents(place);
        output->stream = open_unnamed_beside(place);
        output->unnamed = output->stream != NULL;
    }
    if (!output->stream) output->stream = output->draft ? fopen(output->draft, "wbx") : fopen(path, "wb");
    if (output->stream) return true;
    free(output->draft);
    free(output->place);
    return FAIL("%s: %s", path, strerror(errno));
}

static bool publish_draft(const Output *output) {
    pthread_mutex_lock(&protection_lock);
    bool published = may_replace(output->path) &&
                     (file_move(output->draft, output->place) || FAIL("%s: %s", output->path, strerror(errno)));
    if (published) protect_as(output->path, "another output");
    pthread_mutex_unlock(&protection_lock);
    return published;
}

bool output_close(Output *output, bool complete) {
    bool written = fflush(output->stream) == 0 && !ferror(output->stream);
    if (complete && written) complete = name_draft(output);
    written &= fclose(output->stream) == 0;
    complete = complete && (written || FAIL("%s: %s", output->path, strerror(errno)));
    if (!output->draft) return complete;
    complete = complete && publish_draft(output);
    if (!complete) unlink(output->draft);
    free(output->draft);
    free(output->place);
    return complete;
}

bool output_close_with_json(Output *output, const json_t *value) {
    json_dumpf(value, output->stream, JSON_COMPACT | JSON_REAL_PRECISION(9));
    return output_close(output, true);
}

const char *path_name(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && !strchr(PATH_SEPARATORS, name[-1])) name--;
    return name;
}

const char *path_extension(const char *path) {
    const char *dot = strrchr(path_name(path), '.');
    return dot ? dot : "";
}

bool path_has_extension(const char *path, const char *extensions) {
    const char *extension = path_extension(path);
    for (const char *listed = extensions; listed; listed = strchr(listed + 1, '.')) {
        size_t length = strcspn(listed, " ");
        if (length == strlen(extension) && strncasecmp(listed, extension, length) == 0) return true;
    }
    return false;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
