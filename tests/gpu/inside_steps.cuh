// The steps of steps.cu for graphs' nodes and for memory. They need CUDA 12.
//
//   halves:N       N frames of a cloned graph, captured in two ranges of equal work
//   updated:N      the same, after an update from a capture in other ranges
//   graph-race:N   one thread launches a graph N times, while four make and launch others
//   leak:N         N frames that leak 1 MiB in one range, and free 8 MiB in another
//   every-kind     allocates 1, 2, 4 and 8 MiB: device, pinned, managed and pooled

#if CUDART_VERSION >= 12000 && !defined(WITH_CUDA_11_RUNTIME)
cudaGraph_t capture_halves(cudaStream_t stream, const char* first, const char* second) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  for (const char* half : {first, second}) {
    in_range(half, [&] {
      for (int i = 0; i < 5; ++i) spin<<<1, 1, 0, stream>>>(half == first ? 20 : 4 + 8 * i);
    });
  }
  check(cudaStreamEndCapture(stream, &graph));
  return graph;
}

cudaGraphExec_t instantiate_halves(cudaStream_t stream) {
  cudaGraph_t graph = capture_halves(stream, "first", "second");
  cudaGraph_t clone = nullptr;
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphClone(&clone, graph));
  check(cudaGraphDestroy(graph));
  check(cudaGraphInstantiate(&ready, clone, 0));
  check(cudaGraphDestroy(clone));
  return ready;
}

void halves(long count, bool updated) {
  cudaGraphExec_t ready = instantiate_halves(gpu().stream);
  cudaGraphExecUpdateResultInfo result;
  if (updated) {
    check(cudaGraphExecUpdate(ready, capture_halves(state.stream, "third", "fourth"), &result));
  }
  frames(count, [&](long) { check(cudaGraphLaunch(ready, state.stream)); });
  wait_for_stream();
}

void graph_race(long count) {
  cudaGraphExec_t ready = instantiate_halves(gpu().stream);
  std::thread others([&] {
    on_threads(4, [&] {
      cudaStream_t stream = new_stream();
      for (long i = 0; i < count / 4; ++i, usleep(200)) {
        cudaGraphExec_t own = instantiate_halves(stream);
        check(cudaGraphLaunch(own, stream));
        check(cudaGraphLaunch(own, stream));
        check(cudaStreamSynchronize(stream));
        check(cudaGraphExecDestroy(own));
      }
    });
  });
  frames(count, [&](long) { check(cudaGraphLaunch(ready, state.stream)), wait_for_stream(); });
  others.join();
}

void leak(long /*frame*/) {
  void* memory = nullptr;
  in_range("leak", [&] { check(cudaMalloc(&memory, 1 << 20)); });
  in_range("tidy", [&] { check(cudaMalloc(&memory, 8 << 20)), check(cudaFree(memory)); });
}

void allocate_every_kind() {
  void* memory = nullptr;
  check(cudaMalloc(&memory, 1 << 20));
  for (const bool is_freed : {true, false}) {
    check(cudaMallocHost(&memory, 2 << 20));
    if (is_freed) check(cudaFreeHost(memory));
    check(cudaMallocManaged(&memory, 4 << 20));
    if (is_freed) check(cudaFree(memory));
    check(cudaMallocAsync(&memory, 8 << 20, nullptr));
    if (is_freed) check(cudaFreeAsync(memory, nullptr));
  }
}

bool take_inside_step(const std::string& verb, long n) {
  const std::map<std::string, std::function<void()>> steps = {
      {"halves", [&] { halves(n, false); }},
      {"updated", [&] { halves(n, true); }},
      {"graph-race", [&] { graph_race(n); }},
      {"leak", [&] { frames(n, leak); }},
      {"every-kind", allocate_every_kind}};
  if (steps.count(verb) != 0) steps.at(verb)();
  return steps.count(verb) != 0;
}
#else
bool take_inside_step(const std::string& /*verb*/, long /*n*/) { return false; }
#endif
