cmake_minimum_required(VERSION 4.4)
project(outside_project LANGUAGES CXX)

if(NOT TARGET kybern::kybern)
  find_package(kybern 0.1 REQUIRED)
endif()
add_executable(run_policy run_policy.cc)
target_link_libraries(run_policy PRIVATE kybern::kybern)
