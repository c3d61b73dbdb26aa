// Finds everything in a graph that Anylane cannot run, and says it in one message.
#include "graph/scope.h"

#include <string.h>

// The message has room for only so much, so it lists kinds, with a few examples of each.
enum { EXAMPLE_LIMIT = 3, EXAMPLE_LENGTH = 80, KINDS_WITH_EXAMPLES = 16, MESSAGE_ROOM = 1500 };

typedef struct Kind {
    const char *description;
    const char *examples[EXAMPLE_LIMIT];
    int count;
} Kind;

typedef struct Findings {
    Storage *scratch;
    NameTable numbers;
    Kind *kinds;
    int kind_count;
} Findings;

static bool note(Findings *findings, const char *description, const char *example) {
    int number = names_find(&findings->numbers, description);
    if (number == NOT_FOUND || !findings->kinds)
        return names_set(findings->scratch, &findings->numbers, description, findings->kind_count) &&
               APPEND(findings->scratch, findings->kinds, findings->kind_count, ((Kind){description, {example}, 1}));
    Kind *kind = &findings->kinds[number];
    if (kind->count < EXAMPLE_LIMIT) kind->examples[kind->count] = example;
    kind->count++;
    return true;
}

static bool survey_tensor(Findings *findings, const Declaration *declared) {
    if (!declared || !declared->foreign_type) return true;
    const char *description = storage_format(findings->scratch, "type %s", declared->foreign_type);
    return description && note(findings, description, declared->info.name);
}

static bool survey(Findings *findings, const Scope *scope, bool with_declared_outputs) {
    const anl_graph *graph = scope->graph;
    for (int i = 0; i < graph->node_count; i++) {
        const anl_node *node = &graph->nodes[i];
        if (!scope->uses[i].needed) continue;
        if (!operator_find(node->operator_name) && !note(findings, node->operator_name, node->name)) return false;
        for (size_t attribute = 0; attribute < node->attribute_count; attribute++) {
            const Scope *body = scope->uses[i].bodies[attribute];
            if (body && !survey(findings, body, true)) return false;
        }
    }
    for (int i = 0; i < scope->definition_count; i++)
        if (scope->definitions[i].needed && !survey_tensor(findings, scope->definitions[i].declared)) return false;
    for (int i = 0; with_declared_outputs && i < graph->declared[ROLE_OUTPUT].count; i++)
        if (!survey_tensor(findings, &graph->declared[ROLE_OUTPUT].items[i])) return false;
    return true;
}

// Such as: Foo ("a", "b", "c" and 2 more)
static const char *describe(Storage *scratch, const Kind *kind, int example_limit) {
    int shown = kind->count < example_limit ? kind->count : example_limit;
    const char *text = storage_format(scratch, "%.120s", kind->description);
    for (int i = 0; text && i < shown; i++)
        text = storage_format(scratch, "%s%s\"%.*s%s\"", text, i ? ", " : " (", EXAMPLE_LENGTH, kind->examples[i],
                              strlen(kind->examples[i]) > EXAMPLE_LENGTH ? "..." : "");
    if (!text || !shown) return text;
    return shown < kind->count ? storage_format(scratch, "%s and %d more)", text, kind->count - shown)
                               : storage_format(scratch, "%s)", text);
}

anl_status scope_check_support(const Scope *scope, bool with_declared_outputs) {
    Storage *scratch = scope->scratch;
    Findings findings = {.scratch = scratch};
    if (!survey(&findings, scope, with_declared_outputs)) return storage_failure(scratch);
    if (!findings.kind_count) return ANL_OK;

    int example_limit = KINDS_WITH_EXAMPLES / findings.kind_count;
    if (example_limit > EXAMPLE_LIMIT) example_limit = EXAMPLE_LIMIT;
    const char *text = "";
    for (int i = 0; i < findings.kind_count; i++) {
        if (strlen(text) > MESSAGE_ROOM)
            return FAIL(ANL_ERROR_UNSUPPORTED, "not supported: %s; and %d more kinds", text, findings.kind_count - i);
        const char *kind = describe(scratch, &findings.kinds[i], example_limit);
        if (!kind || !(text = storage_format(scratch, "%s%s%s", text, i ? "; " : "", kind)))
            return storage_failure(scratch);
    }
    return FAIL(ANL_ERROR_UNSUPPORTED, "not supported: %s", text);
}
