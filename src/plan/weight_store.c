// A model's constants in the forms that kernels want, in a hash table by key.
#include "plan/weight_store.h"

Digest weight_key(const Plan *plan, const View *view, const void *form, size_t form_size) {
    Digest key = digest_extend(plan_buffer(plan, view)->identity, &view->offset, sizeof view->offset);
    return digest_extend(digest_extend_arrangement(key, view), form, form_size);
}

static Weights **find_link(WeightStore *store, Digest key) {
    Weights **link = &store->buckets[key.low % WEIGHT_BUCKET_COUNT];
    while (*link && !digest_equal((*link)->key, key)) link = &(*link)->next;
    return link;
}

Weights *weight_store_find(WeightStore *store, Digest key) {
    Weights *weights = *find_link(store, key);
    if (weights) weights->users++;
    return weights;
}

void weight_store_add(WeightStore *store, Digest key, Weights *weights) {
    weights->key = key;
    weights->users = 1;
    weights->next = NULL;
    *find_link(store, key) = weights;
    store->bytes += weights->bytes;
}

void weight_store_release(WeightStore *store, Weights *weights) {
    if (--weights->users > 0) return;
    *find_link(store, weights->key) = weights->next;
    store->bytes -= weights->bytes;
    weights->destroy(weights);
}

void weight_store_note_read(WeightStore *store, int64_t bytes) {
    store->bytes_to_shed += bytes;
    if (store->bytes_to_shed < RESIDENT_ORIGINAL_BYTES) return;
    pages_shed(store->originals);
    store->bytes_to_shed = 0;
}
