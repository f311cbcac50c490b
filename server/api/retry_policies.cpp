#include "model/text.h"
#include "server/api/services.h"
#include "server/messages/conversions.h"

namespace berth::server {
namespace {

Result<store::RetryPolicyPtr> find_policy(const Ledger& ledger, const std::string& name) {
  const auto& policies = ledger.catalog().retry_policies;
  if (const auto found = policies.find(name); found != policies.end()) return found->second;
  return fail(ErrorCode::not_found, "retry policy \"{}\" does not exist; create it first",
              printable(clean_text(name, 200)));
}

Result<Empty> edit_policy(Ledger& ledger, const std::string& name, store::RetryPolicyPtr policy,
                          Time now) {
  BERTH_TRY(ledger.edit_catalog({.retry_policies = {{name, std::move(policy)}}}, now));
  return Empty();
}

template <bool MustExist>
Status put_policy(Services& services, const ExchangePtr& exchange, const api::RetryPolicy& policy) {
  BERTH_TRY(check_name("name", policy.name()));
  BERTH_TRY(spec::to_retry_policy(policy));
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
    if constexpr (MustExist) {
      BERTH_TRY(find_policy(ledger, policy.name()));
    }
    return edit_policy(ledger, policy.name(), std::make_shared<api::RetryPolicy>(policy), now);
  });
}

Status delete_policy(Services& services, const ExchangePtr& exchange,
                     const api::RetryPolicyDeleteRequest& request) {
  BERTH_TRY(check_name("name", request.name()));
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
    for (const auto& [name, queue] : ledger.catalog().queues) {
      const Strings& used = queue->queue().retry_policies();
      if (std::find(used.begin(), used.end(), request.name()) == used.end()) continue;
      return fail(ErrorCode::failed_precondition,
                  "queue {} uses the retry policy {}; take it off the queue first", name,
                  request.name());
    }
    return edit_policy(ledger, request.name(), nullptr, now);
  });
}

Status get_policy(Services& services, const ExchangePtr& exchange,
                  const api::RetryPolicyGetRequest& request) {
  BERTH_TRY(check_name("name", request.name()));
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time) {
    return find_policy(ledger, request.name()).map([](const auto& policy) { return *policy; });
  });
}

Result<api::RetryPolicyList> list_policies(Services& services, const Caller& /*caller*/,
                                           const api::RetryPolicyListRequest& /*request*/) {
  BERTH_ASSIGN(const store::Catalog catalog, services.database.read(&store::read_catalog));
  api::RetryPolicyList list;
  for (const auto& [name, policy] : catalog.retry_policies) *list.add_retry_policies() = *policy;
  return list;
}

}  // namespace

void add_retry_policy_methods(Router& router) {
  router.add("api.RetryPolicyService.CreateRetryPolicy", put_policy<false>);
  router.add("api.RetryPolicyService.UpdateRetryPolicy", put_policy<true>);
  router.add("api.RetryPolicyService.DeleteRetryPolicy", delete_policy);
  router.add("api.RetryPolicyService.GetRetryPolicy", get_policy);
  router.add("api.RetryPolicyService.GetRetryPolicies", list_policies);
}

}  // namespace berth::server
