cmake_minimum_required(VERSION 4.4)
project(kybern VERSION 0.1.0 LANGUAGES CXX)
include(cmake/require_toolchain.cmake)

option(KYBERN_TESTS "Build the tests" OFF)
option(KYBERN_BENCHMARKS "Build the benchmarks" OFF)
option(KYBERN_FUZZERS "Build the fuzz targets, which needs Clang" OFF)
option(KYBERN_EXAMPLES "Build the examples" OFF)
option(KYBERN_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -ftree-vectorize -DNDEBUG")
add_compile_options(-Wall -Wextra -fno-math-errno -fno-trapping-math -fno-semantic-interposition
                    $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>
                    "$<$<CXX_COMPILER_ID:Clang>:-Wno-c23-extensions;-Wno-unknown-pragmas>"
                    $<$<BOOL:${KYBERN_WERROR}>:-Werror>)

include(GNUInstallDirs)
find_package(Boost REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(TBB REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
pkg_check_modules(muparser REQUIRED IMPORTED_TARGET muparser)

# What the library's own sources, the tests and the benchmarks compile against.
add_library(kybern_internal INTERFACE)
target_include_directories(kybern_internal INTERFACE include src)
target_include_directories(kybern_internal SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(kybern_internal INTERFACE KYBERN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kybern_internal INTERFACE Boost::headers Eigen3::Eigen hwy::hwy
                      nlohmann_json::nlohmann_json PkgConfig::muparser
                      TBB::tbb ZLIB::ZLIB ${CMAKE_DL_LIBS})

# Highway includes a kernel file once per instruction set, so those files must stand alone.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/*kernels.cc)
set_source_files_properties(${kernel_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            SKIP_PRECOMPILE_HEADERS ON)

# A unity build joins the files of each top-level directory, so that a new file cannot regroup the
# others.
foreach(source IN LISTS sources)
  cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src OUTPUT_VARIABLE path)
  string(REGEX MATCH "^[^/]+" group ${path})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

# Shared, so that a program which links it needs none of the dependencies' headers.
add_library(kybern SHARED ${sources})
add_library(kybern::kybern ALIAS kybern)
target_include_directories(kybern PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(kybern PUBLIC cxx_std_23)
target_link_libraries(kybern PRIVATE kybern_internal)
target_precompile_headers(kybern PRIVATE <nlohmann/json.hpp> <format> <filesystem>)
set_target_properties(kybern PROPERTIES UNITY_BUILD_MODE GROUP VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(kybern_cli ${cli_sources})
target_link_libraries(kybern_cli PRIVATE kybern CLI11::CLI11 tomlplusplus::tomlplusplus)
target_compile_options(kybern_cli PRIVATE -O1)
set_target_properties(kybern_cli PROPERTIES OUTPUT_NAME kybern
                      INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")

include(CMakePackageConfigHelpers)
write_basic_package_version_file(kybernConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS kybern EXPORT kybern)
install(TARGETS kybern_cli)
install(DIRECTORY include/kybern TYPE INCLUDE)
install(EXPORT kybern FILE kybernConfig.cmake NAMESPACE kybern::
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kybern)
install(FILES ${PROJECT_BINARY_DIR}/kybernConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kybern)

if(KYBERN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(KYBERN_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
if(KYBERN_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(KYBERN_EXAMPLES)
  add_subdirectory(examples/outside_project)
endif()
option(KYBERN_PYTHON "Build the Python package" OFF)
if(KYBERN_PYTHON)
  add_subdirectory(python)
endif()
