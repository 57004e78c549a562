# The Metal emulator, and the stand-ins for what a Mac provides. Nothing here is installed.
find_program(TANGLEWOOD_CLANG NAMES clang++-19 clang++ DOC "Compiles kernels for the Metal emulator")

file(GLOB sources CONFIGURE_DEPENDS backend.cpp emulator/*.cpp objc/*.cpp)
add_library(metal_emulator SHARED ${sources})
set_target_properties(metal_emulator PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(metal_emulator PUBLIC .)
target_link_libraries(metal_emulator PUBLIC tanglewood)
set_source_files_properties(emulator/program.cpp PROPERTIES COMPILE_DEFINITIONS
  "EMULATOR_CLANG=\"${TANGLEWOOD_CLANG}\";EMULATOR_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}/emulator\"")
# Sanitizers cannot follow a switch of stacks.
set_source_files_properties(emulator/scheduler.cpp emulator/memory.cpp emulator/fibre.cpp
  PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fcf-protection=none")

target_sources(tanglewood PRIVATE autoload.cpp)
set_source_files_properties(autoload.cpp TARGET_DIRECTORY tanglewood PROPERTIES COMPILE_DEFINITIONS
  "EMULATOR_LIBRARY=\"${CMAKE_CURRENT_BINARY_DIR}/libmetal_emulator.so\"")
add_dependencies(tanglewood_tests metal_emulator)
if(TARGET _core)
  add_dependencies(_core metal_emulator)
endif()
