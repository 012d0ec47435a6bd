add_subdirectory(rig)
add_subdirectory(runtime)
add_subdirectory(learning)
add_subdirectory(codegen)
