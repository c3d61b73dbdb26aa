// anylane devices: what there is to run on, and which one --device picks.
#include "engine.h"
#include "report.h"

#include <string.h>

static void print_table(json_t *devices, const anl_context *context) {
    print_line("  %-9s %-11s %-19s %10s  %s", "ID", "KIND", "ARITHMETIC", "MEMORY", "NAME");
    size_t index;
    json_t *device;
    json_array_foreach(devices, index, device) {
        print_line("%c %-9s %-11s %-19s %6.1f GiB  %s", json_is_true(json_object_get(device, "selected")) ? '*' : ' ',
                   text_at(device, "id"), text_at(device, "kind"), text_at(device, "arithmetic"),
                   number_at(device, "memory_bytes") / (1 << 30), text_at(device, "name"));
        if (*text_at(device, "uuid")) print_line("%12s%s, %s", "", text_at(device, "driver"), text_at(device, "uuid"));
    }
    print_line("* selected: %s", anl_context_reason(context));
}

static bool list_devices(const Options *options) {
    anl_device_info found[ANL_MAX_DEVICES];
    size_t count;
    anl_context *context;
    if (!check(anl_list_devices(found, &count)) || !context_open(options, &context)) return false;

    json_t *devices = json_array();
    for (size_t index = 0; index < count; index++) {
        json_t *device = json_device(&found[index]);
        json_object_set_new(device, "selected",
                            json_boolean(!strcmp(found[index].id, anl_context_device(context)->id)));
        json_array_append_new(devices, device);
    }
    if (options->json)
        print_json(json_incref(devices));
    else
        print_table(devices, context);
    json_decref(devices);
    anl_context_destroy(context);
    return true;
}

const Command devices_command = {.name = "devices", .summary = "List the devices", .run = list_devices};
