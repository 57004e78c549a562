# The system's GoogleTest, or else a download.
include(FetchContent)
set(INSTALL_GTEST OFF)
set(BUILD_GMOCK OFF)
FetchContent_Declare(googletest GIT_REPOSITORY https://github.com/google/googletest.git
  GIT_TAG v1.15.2 GIT_SHALLOW ON FIND_PACKAGE_ARGS NAMES GTest)
FetchContent_MakeAvailable(googletest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
add_executable(tanglewood_tests ${sources})
target_link_libraries(tanglewood_tests PRIVATE tanglewood GTest::gtest_main)
add_test(NAME tanglewood_tests COMMAND tanglewood_tests)

# The emulator compiles kernels as it runs, for the machine that built it.
include(CMakeDependentOption)
cmake_dependent_option(TANGLEWOOD_EMULATOR "Build the Metal emulator" ON
  "LINUX;NOT CMAKE_CROSSCOMPILING" OFF)
if(TANGLEWOOD_EMULATOR)
  add_subdirectory(metal)
endif()
