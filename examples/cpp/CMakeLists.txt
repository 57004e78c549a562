cmake_minimum_required(VERSION 3.25)
project(tanglewood_example LANGUAGES CXX)

find_package(tanglewood REQUIRED)
add_executable(example main.cpp)
target_link_libraries(example PRIVATE tanglewood::tanglewood)
