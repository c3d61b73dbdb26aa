# Every shader variant: its name, its file in shaders/, and its defines.
shader(pool pool.comp)
shader(matrix_layout matrix_layout.comp NARROW_STORAGE)
shader(product_matrix product.comp MATRIX NARROW_STORAGE)
shader(product_packed product.comp PACKED NARROW_STORAGE)
shader(product_float product.comp FLOAT)
shader(product_integer product.comp INTEGER)
shader(product_depthwise product.comp DEPTHWISE)
shader(product_pack product_pack.comp)
