#include "server/metrics/samples.h"

#include <prometheus/text_serializer.h>

#include "model/text.h"

namespace berth::server {

MetricLabels operator+(MetricLabels labels, const MetricLabels& more) {
  labels.insert(labels.end(), more.begin(), more.end());
  return labels;
}

void Samples::gauge(std::string_view name, std::string_view help, const MetricLabels& labels,
                    double value) {
  series(name, help, prometheus::MetricType::Gauge, labels).gauge.value += value;
}

void Samples::counter(std::string_view name, std::string_view help, const MetricLabels& labels,
                      double value) {
  series(name, help, prometheus::MetricType::Counter, labels).counter.value += value;
}

void Samples::histogram(std::string_view name, std::string_view help, const MetricLabels& labels,
                        prometheus::ClientMetric::Histogram value) {
  series(name, help, prometheus::MetricType::Histogram, labels).histogram = std::move(value);
}

prometheus::ClientMetric& Samples::series(std::string_view name, std::string_view help,
                                          prometheus::MetricType type, const MetricLabels& labels) {
  auto family = families_.find(name);
  if (family == families_.end()) {
    family = families_.emplace(name, Family{.help = std::string(help), .type = type}).first;
  }
  return family->second.series[labels];
}

std::string Samples::text() const {
  std::vector<prometheus::MetricFamily> families;
  for (const auto& [name, family] : families_) {
    families.push_back({.name = name, .help = family.help, .type = family.type});
    for (const auto& [labels, value] : family.series) {
      prometheus::ClientMetric& metric = families.back().metric.emplace_back(value);
      for (const auto& [label, text] : labels) {
        metric.label.push_back({std::string(label), clean_text(text)});
      }
    }
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace berth::server
