find_package(benchmark REQUIRED)
find_package(nanoflann REQUIRED)

# The peer and the yardstick are built for this very machine. kybern is not.
add_executable(knn_walk knn_walk.cpp)
target_link_libraries(knn_walk PRIVATE nanoflann::nanoflann)
add_executable(peak peak.cc)
foreach(native IN ITEMS knn_walk peak)
  target_compile_options(${native} PRIVATE -O3 -march=native -ffp-contract=fast)
endforeach()

add_executable(kybern_bench default_workloads.cc paper_workloads.cc source_workloads.cc)
add_dependencies(kybern_bench knn_walk peak)
target_include_directories(kybern_bench PRIVATE ../tests)
target_link_libraries(kybern_bench PRIVATE kybern kybern_internal benchmark::benchmark_main)

add_executable(kybern_control_step control_step.cc)
target_link_libraries(kybern_control_step PRIVATE kybern kybern_internal)
