cmake_minimum_required(VERSION 3.25)
project(tanglewood_examples LANGUAGES CXX)

find_package(tanglewood REQUIRED)

# Each source file is a program.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tanglewood::tanglewood)
endforeach()
