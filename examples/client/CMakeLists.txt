cmake_minimum_required(VERSION 3.25)
project(ask C CXX)

find_package(kgserve REQUIRED)
add_executable(ask ask.cc)
target_link_libraries(ask PRIVATE kgserve::client)
