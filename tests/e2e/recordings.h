#pragma once

// The real recordings, and their right answers: the tables that NVIDIA's tools printed from them,
// and SQL that shares nothing with jetprof's readers.

#include <map>
#include <string>
#include <vector>

#include "e2e/report.h"

namespace jetprof::test {

// For data_path().
inline const std::vector<std::string> kDatabases = {
    "nvprof/nano_yolo.nvvp", "nvprof/rtx2080ti_streams.nvvp", "nsys/orin_tensorrt_vlm.sqlite",
    "nsys/orin_camera_9s.sqlite", "nsys/orin_no_kernel_table.sqlite"};

// "nano_yolo"
std::string stem_of(const std::string& path);

class Answers {
 public:
  // With `graph_nodes`, a graph launch is the three kernels that the rig makes up for it.
  explicit Answers(std::string database, bool graph_nodes = false);

  // Every GPU row's figures and percentiles, the overlap, and each range's count and GPU time.
  void expect_gpu_work_in(const Report& report) const;
  // Each row of NVIDIA's table for the GPU.
  void expect_nvidias_rows_in(const Report& report) const;
  // nvprof's GPU rows, character for character in every column but Name.
  void expect_nvprofs_text_from(const std::string& file) const;

  std::map<std::string, Figures> api() const;
  std::map<std::string, Figures> ranges() const;

 private:
  using Table = std::vector<std::vector<std::string>>;

  bool from_nvprof() const { return database_.ends_with(".nvvp"); }
  std::string beside(const std::string& ending) const;
  Table query(const std::string& sql) const;
  void expect_gpu_rows_in(const Report& report) const;
  void expect_overlap_in(const Report& report) const;
  void expect_ranges_in(const Report& report) const;

  std::string database_;
  std::string views_;
};

}  // namespace jetprof::test
