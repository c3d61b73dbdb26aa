// A model's constants in the forms that kernels want: made once, and shared by every plan that uses them.
#pragma once

#include "base/pages.h"
#include "base/thread.h"
#include "plan/plan.h"

// A backend embeds this at the start of its own record.
typedef struct Weights {
    int64_t bytes;
    void (*destroy)(struct Weights *weights);
    // The store's own.
    Digest key;
    int users;
    struct Weights *next;
} Weights;

enum { WEIGHT_BUCKET_COUNT = 1024, RESIDENT_ORIGINAL_BYTES = 4 << 20 };

typedef struct WeightStore {
    Lock lock;
    int64_t bytes;
    PagesList originals;   // the constants as they were read, which are needed only to compile
    int64_t bytes_to_shed; // of them, read since they were last shed
    Weights *buckets[WEIGHT_BUCKET_COUNT];
} WeightStore;

// Stands for the elements of a view of a constant, arranged as the bytes of `form` describe.
Digest weight_key(const Plan *plan, const View *view, const void *form, size_t form_size);

// A backend's prepare is called with the lock held, and so is the destruction of an executable.
// Finding or adding makes the caller a user; the last release destroys the weights.
Weights *weight_store_find(WeightStore *store, Digest key);
void weight_store_add(WeightStore *store, Digest key, Weights *weights);
void weight_store_release(WeightStore *store, Weights *weights);
// Notes that so many bytes of constants have been packed, so that few are ever resident beside their packed forms.
void weight_store_note_read(WeightStore *store, int64_t bytes);
