cmake_minimum_required(VERSION 3.25)
project(tanglewood_c_example LANGUAGES C)

find_package(tanglewood REQUIRED)

add_executable(boost boost.c)
target_link_libraries(boost PRIVATE tanglewood::lightgbm)
