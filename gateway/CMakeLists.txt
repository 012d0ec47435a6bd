add_subdirectory(links)
add_subdirectory(sim)
