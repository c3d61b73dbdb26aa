// What src/base asks of the operating system gives the same answers on each.
#include "base/file.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void assert_holds(const char *path, const char *text) {
    MappedFile file;
    assert_int_equal(file_map(path, &file), ANL_OK);
    file_release_pages(&file);
    assert_int_equal(file.size, strlen(text));
    assert_memory_equal(file.bytes, text, file.size);
    file_unmap(&file);
}

static void files_of_any_name_are_replaced_mapped_and_resolved(void **state) {
    (void)state;
    char *folder = memory_format("/tmp/anylane-%d-модель 模型", (int)getpid());
    char *path = memory_format("%s/🙂", folder), *roundabout = memory_format("%s/./🙂", folder);
    static const char *const contents[] = {"first\r\n\032", "", "third"};
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(file_replace(path, contents[i], strlen(contents[i])), ANL_OK);
        assert_holds(path, contents[i]);
    }
    char resolved[PATH_CAPACITY], again[PATH_CAPACITY];
    assert_int_equal(file_resolve(path, resolved), ANL_OK);
    assert_int_equal(file_resolve(roundabout, again), ANL_OK);
    assert_string_equal(resolved, again);
    assert_non_null(strstr(resolved, "модель 模型"));
    assert_holds(resolved, "third");

    MappedFile file;
    assert_int_equal(file_map(folder, &file), ANL_ERROR_FILE);
    assert_string_equal(anl_error_message(), "a folder, not a file");
    assert_int_equal(file_replace(folder, "", 0), ANL_ERROR_FILE);
    assert_int_equal(remove(path), 0);
    assert_int_equal(file_map(path, &file), ANL_ERROR_FILE);
    assert_int_equal(file_resolve(path, resolved), ANL_ERROR_FILE);
    assert_int_equal(rmdir(folder), 0); // so no draft was left in it
    memory_free(roundabout);
    memory_free(path);
    memory_free(folder);
}

static void the_cache_folder_can_be_named(void **state) {
    (void)state;
    char *folder;
    unsetenv("ANYLANE_CACHE");
    assert_int_equal(system_cache_folder(&folder), ANL_OK);
    assert_string_equal(strrchr(folder, '/'), "/anylane");
    memory_free(folder);
    setenv("ANYLANE_CACHE", "/кэш", true);
    assert_int_equal(system_cache_folder(&folder), ANL_OK);
    assert_string_equal(folder, "/кэш");
    memory_free(folder);
}

static void the_machine_is_described(void **state) {
    (void)state;
    assert_true(usable_core_count() >= 1);
    assert_true(system_memory_bytes() >= 1 << 28);
    assert_null(shared_library_find(shared_library_open("no such library"), "malloc"));
}

static void text_is_mended(void **state) {
    (void)state;
    char shown[] = "é模🙂\033[\xc2\x9b\xe2\x80\xa8 \xc0\x80\xed\xa0\x80\xe6", kept[] = "a\n\xc2\x9b\xff";
    text_mend(shown, false);
    assert_string_equal(shown, "é模🙂?[????? ??????");
    text_mend(kept, true);
    assert_string_equal(kept, "a\n\xc2\x9b?");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_of_any_name_are_replaced_mapped_and_resolved),
        cmocka_unit_test(the_cache_folder_can_be_named),
        cmocka_unit_test(the_machine_is_described),
        cmocka_unit_test(text_is_mended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
