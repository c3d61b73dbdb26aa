# Every shader variant: its name, its file in shaders/, and its defines.
shader(pool pool.comp)
