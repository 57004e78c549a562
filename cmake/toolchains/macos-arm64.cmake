# Compiles and links for Apple silicon with Zig's clang, which needs no SDK. Nothing can be run.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_CXX_COMPILER python-zig c++ -target aarch64-macos.14.0)
set(CMAKE_INSTALL_NAME_TOOL true CACHE FILEPATH "Needed only to install")
