// Drawing detections on the picture that they were found in.
#pragma once

#include "picture/picture.h"

// The picture becomes 8-bit RGB.
bool annotate_picture(Picture *picture, const anl_detection *detections, size_t count);
