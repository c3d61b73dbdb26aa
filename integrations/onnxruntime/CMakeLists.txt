# The ONNX Runtime plugin execution provider. It needs only ONNX Runtime's headers, and a wheel never lacks it.
find_path(onnxruntime_INCLUDE_DIR onnxruntime_ep_c_api.h HINTS ${ANYLANE_DEPENDENCIES}/onnxruntime/include
          PATH_SUFFIXES onnxruntime onnxruntime/core/session NO_CMAKE_FIND_ROOT_PATH)
if(NOT onnxruntime_INCLUDE_DIR AND NOT SKBUILD)
    return()
endif()

add_library(anylane_onnxruntime MODULE factory.c kernel.c partition.c translate.c)
target_include_directories(anylane_onnxruntime PRIVATE ..)
target_include_directories(anylane_onnxruntime SYSTEM PRIVATE ${onnxruntime_INCLUDE_DIR})
target_link_libraries(anylane_onnxruntime PRIVATE anylane)
anylane_ship(anylane_onnxruntime)
