# Compiles and links for Apple silicon, with the SDK that `make test-macos` gathers. Nothing can be run.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_OSX_DEPLOYMENT_TARGET 14.0 CACHE STRING "")
foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_TARGET arm64-apple-macos${CMAKE_OSX_DEPLOYMENT_TARGET})
endforeach()
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_LINKER_TYPE LLD)
set(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool-19 CACHE STRING "")

# Zig's copy of libc++'s headers lacks their settings. With Apple's, a call of anything that is
# newer than the deployment target does not compile.
set(settings ABI_VERSION=1 ABI_NAMESPACE=__1 PSTL_BACKEND_SERIAL
  HARDENING_MODE_DEFAULT=_LIBCPP_HARDENING_MODE_NONE HAS_VENDOR_AVAILABILITY_ANNOTATIONS
  HAS_FILESYSTEM HAS_LOCALIZATION HAS_MONOTONIC_CLOCK HAS_RANDOM_DEVICE HAS_TERMINAL HAS_THREADS
  HAS_UNICODE HAS_WIDE_CHARACTERS)
list(JOIN settings " -D_LIBCPP_" settings)
set(CMAKE_CXX_FLAGS_INIT "-D_LIBCPP_${settings} -Werror=unguarded-availability")

# The installed GoogleTest is the host's, so build Debian's copy of its source.
set(FETCHCONTENT_SOURCE_DIR_GOOGLETEST /usr/src/googletest CACHE PATH "")
