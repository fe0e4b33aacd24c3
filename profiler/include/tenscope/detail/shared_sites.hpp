// Op sites for a process that may see new shapes for ever.
#pragma once

#include <cstddef>
#include <memory>

#include "tenscope/detail/recording.hpp"

namespace tenscope::detail {

/// About 12 MiB of sites, which are found without a lock and never freed.
inline constexpr size_t kMostInternedSites = 16384;

/// `intern_op` for the first `kMostInternedSites`. A later site lives only while a pointer to it or
/// a recorder that has seen it does. Equal descriptions give the same site all that time.
std::shared_ptr<const OpSite> share_op(const OpDescription& description);

/// Lets the recorder see a site now, whose op will be recorded later.
void hold_site(Recorder& recorder, const OpSite& site);

}  // namespace tenscope::detail
