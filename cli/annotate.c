// Outlines, masks, keypoints and labels, in a colour for each class and at a size that suits the picture.
#include "annotate.h"
#include "base/text.h"
#include "report.h"

#include <ft2build.h>
#include FT_FREETYPE_H
#include <math.h>
#include <stdlib.h>

// The font is part of the program, so labels look the same on every machine.
__asm__(".data\n"
        ".globl font_bytes, font_size\n" // Arm's linker mistakes local labels for the start of their section.
        "font_bytes: .incbin \"" FONT_PATH "\"\n"
        ".balign 4\n"
        "font_size: .int font_size - font_bytes\n"
        ".text");
extern const uint8_t font_bytes[] __asm__("font_bytes");
extern const int32_t font_size __asm__("font_size");

typedef struct Colour {
    float rgb[3];
} Colour;

typedef struct Pen {
    Picture *picture;
    FT_Face font;
    float thickness;
    Colour colour;
} Pen;

// Hues a golden angle apart, all light enough to carry black text.
static Colour class_colour(int class) {
    Colour colour;
    for (int channel = 0; channel < 3; channel++)
        colour.rgb[channel] = 170 + 85 * cosf(2.39996f * (float)class - 2.0944f * (float)channel + 2.6f);
    return colour;
}

static void blend(const Pen *pen, int x, int y, float opacity) {
    if (x < 0 || y < 0 || x >= pen->picture->image.width || y >= pen->picture->image.height) return;
    uint8_t *pixel = picture_row(pen->picture, y) + 3 * x;
    for (int channel = 0; channel < 3; channel++)
        pixel[channel] = (uint8_t)lrintf(pixel[channel] + (pen->colour.rgb[channel] - pixel[channel]) * opacity);
}

static int within(float coordinate, int size) {
    return (int)fminf(fmaxf(coordinate, 0), (float)size);
}

// With round ends, so a line of no length is a dot.
static void draw_line(const Pen *pen, const float from[2], const float to[2], float radius) {
    const anl_image *image = &pen->picture->image;
    float dx = to[0] - from[0], dy = to[1] - from[1], squared_length = fmaxf(dx * dx + dy * dy, 1e-6f);
    int left = within(fminf(from[0], to[0]) - radius - 1, image->width),
        right = within(fmaxf(from[0], to[0]) + radius + 1, image->width);
    int top = within(fminf(from[1], to[1]) - radius - 1, image->height),
        bottom = within(fmaxf(from[1], to[1]) + radius + 1, image->height);
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++) {
            float px = (float)x + 0.5f - from[0], py = (float)y + 0.5f - from[1];
            float along = fminf(fmaxf((px * dx + py * dy) / squared_length, 0), 1);
            float cover = radius + 0.5f - hypotf(px - along * dx, py - along * dy);
            if (cover > 0) blend(pen, x, y, fminf(cover, 1));
        }
}

// With a solid edge, which tells apart objects of one class that touch.
static void draw_mask(const Pen *pen, const anl_mask *mask) {
    for (int y = 0; y < mask->height; y++)
        for (int x = 0; x < mask->width; x++) {
            const uint8_t *pixel = mask->pixels + (size_t)y * mask->width + x;
            if (!*pixel) continue;
            bool is_inside = x > 0 && y > 0 && x + 1 < mask->width && y + 1 < mask->height && pixel[-1] && pixel[1] &&
                             pixel[-mask->width] && pixel[mask->width];
            blend(pen, mask->left + x, mask->top + y, is_inside ? 0.4f : 1);
        }
}

static void draw_link(const Pen *pen, const anl_keypoint *from, const anl_keypoint *to, float radius) {
    if (from->score >= 0.5f && to->score >= 0.5f)
        draw_line(pen, (float[]){from->x, from->y}, (float[]){to->x, to->y}, radius);
}

// Seventeen are taken to be COCO's: nose, eyes, ears, shoulders, elbows, wrists, hips, knees and ankles.
static void draw_keypoints(const Pen *pen, const anl_keypoint *points, size_t count) {
    static const uint8_t limbs[][2] = {{0, 1},  {0, 2},  {1, 3},  {2, 4},   {5, 6},   {5, 7},   {6, 8},   {7, 9},
                                       {8, 10}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {12, 14}, {13, 15}, {14, 16}};
    for (size_t limb = 0; count == 17 && limb < COUNT_OF(limbs); limb++)
        draw_link(pen, &points[limbs[limb][0]], &points[limbs[limb][1]], pen->thickness / 2);
    for (size_t index = 0; index < count; index++)
        draw_link(pen, &points[index], &points[index], 1.5f * pen->thickness);
}

static void draw_shapes(const Pen *pen, const anl_detection *detection) {
    const float *box = detection->box;
    const float upright[4][2] = {{box[0], box[1]}, {box[2], box[1]}, {box[2], box[3]}, {box[0], box[3]}};
    const float (*corners)[2] = detection->oriented ? detection->corners : upright;
    draw_mask(pen, &detection->mask);
    for (int corner = 0; corner < 4; corner++)
        draw_line(pen, corners[corner], corners[(corner + 1) % 4], pen->thickness / 2);
    draw_keypoints(pen, detection->keypoints, detection->keypoint_count);
}

// Gives the text's width. Without a pen it only measures.
static int draw_text(const Pen *pen, FT_Face font, const char *text, int left, int baseline) {
    int x = left;
    uint32_t letter;
    for (size_t length; *text && (length = character_decode(text, &letter)); text += length) {
        if (FT_Load_Char(font, letter, FT_LOAD_NO_HINTING | (pen ? FT_LOAD_RENDER : 0))) continue;
        const FT_GlyphSlotRec *glyph = font->glyph;
        for (int row = 0; pen && row < (int)glyph->bitmap.rows; row++)
            for (int column = 0; column < (int)glyph->bitmap.width; column++)
                blend(pen, x + glyph->bitmap_left + column, baseline - glyph->bitmap_top + row,
                      glyph->bitmap.buffer[row * glyph->bitmap.pitch + column] / 255.0f);
        x += (int)(glyph->advance.x + 32) / 64;
    }
    return x - left;
}

static bool font_has_letters(FT_Face font, const char *text) {
    uint32_t letter;
    for (size_t length; *text && (length = character_decode(text, &letter)); text += length)
        if (!FT_Get_Char_Index(font, letter)) return false;
    return !*text;
}

// Above the box if there is room, else just inside it. An oriented box has it at its highest corner.
static void draw_label(Pen pen, const anl_detection *detection) {
    const anl_class *label = &detection->label;
    char *text = label->name && font_has_letters(pen.font, label->name)
                     ? format_text("%s %.2f", label->name, label->score)
                     : format_text("%d: %.2f", label->index, label->score);
    int margin = (int)pen.thickness, ascent = (int)pen.font->size->metrics.ascender / 64;
    int width = draw_text(NULL, pen.font, text, 0, 0) + 2 * margin,
        height = (int)pen.font->size->metrics.height / 64 + 1;
    float start = detection->box[0];
    for (int corner = 0; detection->oriented && corner < 4; corner++)
        if (detection->corners[corner][1] <= detection->box[1]) start = detection->corners[corner][0];
    int left = within(start - pen.thickness / 2, pen.picture->image.width - width), top = (int)detection->box[1];
    if (top >= height) top -= height;
    for (int y = top; y < top + height; y++)
        for (int x = left; x < left + width; x++) blend(&pen, x, y, 1);
    pen.colour = (Colour){0};
    draw_text(&pen, pen.font, text, left + margin, top + ascent);
    free(text);
}

bool annotate_picture(Picture *picture, const anl_detection *detections, size_t count) {
    picture_convert(picture, ANL_PIXELS_RGB, ANL_UINT8);
    Pen pen = {picture, .thickness = fmaxf(2, (float)(picture->image.width + picture->image.height) / 600)};
    FT_Library library = NULL;
    bool has_font = !FT_Init_FreeType(&library) && !FT_New_Memory_Face(library, font_bytes, font_size, 0, &pen.font) &&
                    !FT_Set_Pixel_Sizes(pen.font, 0, (FT_UInt)(7 * pen.thickness));
    // All labels go over all shapes, and better detections over worse.
    for (int layer = 0; has_font && layer < 2; layer++)
        for (size_t index = count; index-- > 0;) {
            pen.colour = class_colour(detections[index].label.index);
            if (layer == 0)
                draw_shapes(&pen, &detections[index]);
            else
                draw_label(pen, &detections[index]);
        }
    FT_Done_FreeType(library);
    return has_font || FAIL("the font for labels could not be loaded");
}
