// The whole public API.
#pragma once

#include "tenscope/analysis.hpp"
#include "tenscope/compare.hpp"
#include "tenscope/context.hpp"
#include "tenscope/custom_op.hpp"
#include "tenscope/error.hpp"
#include "tenscope/image.hpp"
#include "tenscope/layers.hpp"
#include "tenscope/model.hpp"
#include "tenscope/ops.hpp"
#include "tenscope/profiler.hpp"
#include "tenscope/report.hpp"
#include "tenscope/request.hpp"
#include "tenscope/scope.hpp"
#include "tenscope/sweep.hpp"
#include "tenscope/tensor.hpp"
