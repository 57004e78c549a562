# The oldest clang and libc++ that we support. Both are a little older than those of Xcode 16.
set(CMAKE_C_COMPILER clang-16)
set(CMAKE_CXX_COMPILER clang++-16)
set(CMAKE_CXX_FLAGS_INIT -stdlib=libc++)

# The installed GoogleTest was built with libstdc++, so build Debian's copy of its source.
set(FETCHCONTENT_SOURCE_DIR_GOOGLETEST /usr/src/googletest CACHE PATH "")
