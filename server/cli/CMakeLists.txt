# Every command but serve. The server does not link this library, so no review can reach it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(cli STATIC ${sources})
target_link_libraries(cli PUBLIC server)
