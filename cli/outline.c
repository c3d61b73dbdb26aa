// Walking around each part of a mask, with the object on the right hand.
#include "outline.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

enum { EAST, SOUTH, WEST, NORTH, HEADINGS };

static bool is_on(const anl_mask *mask, int x, int y) {
    return x >= 0 && y >= 0 && x < mask->width && y < mask->height && mask->pixels[(size_t)y * mask->width + x];
}

// The pixel that lies ahead and to the right of a corner.
static bool is_on_ahead(const anl_mask *mask, Point corner, int heading) {
    return is_on(mask, corner.x - (heading == SOUTH || heading == WEST), corner.y - (heading >= WEST));
}

// Starts east along the top of a pixel, and marks the top edges that it passes. Gives the number of corners.
static size_t walk_loop(const anl_mask *mask, Point start, bool *walked, Point *corners) {
    size_t count = 0;
    Point at = start;
    int heading = EAST;
    do {
        if (heading == EAST) walked[(size_t)at.y * mask->width + at.x] = true;
        at.x += (heading == EAST) - (heading == WEST);
        at.y += (heading == SOUTH) - (heading == NORTH);
        int left = (heading + HEADINGS - 1) % HEADINGS, right = (heading + 1) % HEADINGS;
        int next = is_on_ahead(mask, at, left) ? left : is_on_ahead(mask, at, heading) ? heading : right;
        if (next != heading) corners[count++] = (Point){mask->left + at.x, mask->top + at.y};
        heading = next;
    } while (at.x != start.x || at.y != start.y || heading != EAST);
    return count;
}

static int distance(Point a, Point b) {
    return abs(a.x - b.x) + abs(a.y - b.y);
}

// The polygon leaves its nearest corner, goes round the loop, and comes back.
static size_t join_loop(Point *polygon, size_t count, const Point *loop, size_t loop_count) {
    if (count == 0) {
        memcpy(polygon, loop, loop_count * sizeof *loop);
        return loop_count;
    }
    Point *nearest = polygon;
    for (Point *corner = polygon; corner < polygon + count; corner++)
        if (distance(*corner, loop[0]) < distance(*nearest, loop[0])) nearest = corner;
    memmove(nearest + loop_count + 2, nearest, (size_t)(polygon + count - nearest) * sizeof *polygon);
    memcpy(nearest + 1, loop, loop_count * sizeof *loop);
    nearest[loop_count + 1] = loop[0];
    return count + loop_count + 2;
}

Point *outline_trace(const anl_mask *mask, size_t *count) {
    // The outline turns at most twice at each corner, and a loop of four turns or more adds two for its bridge.
    size_t corner_count = ((size_t)mask->width + 1) * ((size_t)mask->height + 1);
    Point *polygon = allocate(3 * corner_count, sizeof *polygon), *loop = allocate(2 * corner_count, sizeof *loop);
    bool *walked = allocate(corner_count, sizeof *walked);
    *count = 0;
    for (int y = 0; y < mask->height; y++)
        for (int x = 0; x < mask->width; x++)
            if (is_on(mask, x, y) && !is_on(mask, x, y - 1) && !walked[(size_t)y * mask->width + x])
                *count = join_loop(polygon, *count, loop, walk_loop(mask, (Point){x, y}, walked, loop));
    free(walked);
    free(loop);
    return polygon;
}
