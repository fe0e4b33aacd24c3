// The sweep's way into a model.
#pragma once

#include "tenscope/detail/executor.hpp"
#include "tenscope/detail/network.hpp"
#include "tenscope/detail/quantizer.hpp"
#include "tenscope/detail/signature.hpp"
#include "tenscope/model.hpp"

namespace tenscope::detail {

struct ModelAccess {
  static const Network& network(const Model& model) { return *model.network_; }
  static const Signature& signature(const Model& model) { return *model.signature_; }
  static const ModelOptions& options(const Model& model) { return model.options_; }
  static Executor& executor(const Model& model) { return *model.executor_; }
  static std::shared_ptr<const ScaleTable> table(const Int8Scales& scales) { return scales.table_; }
  static Int8Scales scales(ScaleTable table) { return Int8Scales(std::move(table)); }
};

/// Throws `Unavailable` if the network cannot run with these options, whatever the machine.
void require_runnable(const Network& network, const ModelOptions& options);

}  // namespace tenscope::detail
