#include "core/checkpoint.h"

#include <filesystem>
#include <format>

#include "core/kyb_file.h"
#include "core/serial.h"
#include "kybern/output.h"

namespace kybern {

void CheckpointConfig::Remove() const {
  if (directory.empty()) return;
  std::error_code ignored;
  std::filesystem::remove_all(directory, ignored);
  const std::filesystem::path parent = std::filesystem::path(directory).parent_path();
  if (std::filesystem::is_directory(std::filesystem::symlink_status(parent, ignored)))
    std::filesystem::remove(parent, ignored);
}

Checkpoint::Checkpoint(const CheckpointConfig& config, Random stream)
    : config_(config), path_(std::format("{}/{:016x}.kyb", config.directory, stream.DrawBits())) {}

void Checkpoint::Resume(const std::function<void(const Json&)>& restore) const {
  if (config_.directory.empty() || !std::filesystem::exists(path_)) return;
  DecodeKyb(ReadKybBytes(path_), path_, "checkpoint", restore);
}

void Checkpoint::SaveIfDue(bool finished, const std::function<Json()>& state) {
  if (config_.directory.empty()) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - (finished ? config_.start_time : last_save_time_) < config_.interval) return;
  MakeFolder(config_.directory);
  WriteAtomically(path_, EncodeKyb("checkpoint", state()));
  last_save_time_ = now;
}

}  // namespace kybern
