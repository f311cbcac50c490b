#pragma once

#include <functional>
#include <string>

#include "cli/client/contexts.h"
#include "net/rpc/channel.h"

namespace berth::cli {

// Gives the `authorization` header for each call. Thread-safe.
using Authorization = std::function<Result<std::string>()>;

// Empty if there are no credentials for the context's server.
[[nodiscard]] Result<Authorization> make_authorization(const Context& context);

// The way to the context's server, with these credentials in place of its own.
[[nodiscard]] Result<net::ChannelOptions> channel_options(const Context& context,
                                                          Authorization authorization);

}  // namespace berth::cli
