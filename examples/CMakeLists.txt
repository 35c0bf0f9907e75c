# cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.22)
project(millrace_examples C CXX)

find_package(millrace REQUIRED)
link_libraries(millrace::millrace)

add_executable(hello hello.cc)
add_executable(hello_c hello.c)
add_executable(redis_streams redis_streams/commands.cc redis_streams/server.cc
                             redis_streams/streams.cc)
