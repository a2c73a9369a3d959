# kybern requires GCC 16. The sanitizers and fuzzers use Clang 22 with that GCC's standard library.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/print-gcc-directory
                  OUTPUT_VARIABLE gcc_directory OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  string(APPEND CMAKE_CXX_FLAGS " --gcc-install-dir=${gcc_directory}")
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR
          "kybern requires GCC 16 or newer, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
          "${CMAKE_CXX_COMPILER_VERSION}. Install GCC 16 (your distribution's g++-16, or "
          "conda-forge's gxx=16), set CXX to it, and delete ${PROJECT_BINARY_DIR}/CMakeCache.txt.")
endif()
