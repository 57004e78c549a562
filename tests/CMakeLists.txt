find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
add_executable(tanglewood_tests ${sources})
target_link_libraries(tanglewood_tests PRIVATE tanglewood GTest::gtest_main)
add_test(NAME tanglewood_tests COMMAND tanglewood_tests)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_subdirectory(metal)
endif()
