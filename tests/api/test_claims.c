// The search for tensors that share bytes, against a comparison of every pair.
#include "api/fixture.h"
#include "kernels/random.h"
#include "runtime/claims.h"

enum { MOST_CLAIMS = 7, TRIALS = 20000 };

static bool is_disturbed(const Claim *claims, int count, int index) {
    const Claim *claim = &claims[index];
    for (const Claim *other = claims; other < claims + count; other++)
        if (other != claim && other->is_firm && other->space == claim->space && other->begin < claim->end &&
            claim->begin < other->end)
            return true;
    return false;
}

static void just_the_overlapped_claims_are_marked(void **state) {
    (void)state;
    Random random = {1};
    for (int trial = 0; trial < TRIALS; trial++) {
        Claim claims[MOST_CLAIMS];
        bool marks[MOST_CLAIMS] = {0}, expected[MOST_CLAIMS] = {0};
        int count = trial % (MOST_CLAIMS + 1);
        for (int i = 0; i < count; i++) {
            uint64_t begin = random_bits(&random) % 24, end = begin + 1 + random_bits(&random) % 9;
            claims[i] = (Claim){random_bits(&random) % 4 ? ON_HOST : ON_DEVICE, begin, end, random_bits(&random) % 3,
                                &marks[i]};
        }
        for (int i = 0; i < count; i++) expected[i] = is_disturbed(claims, count, i);
        claims_mark_overlapped(claims, (size_t)count);
        assert_memory_equal(marks, expected, sizeof marks);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(just_the_overlapped_claims_are_marked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
