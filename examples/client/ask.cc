#include <iostream>

#include "client/client.h"

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: ask HOST:PORT HEAD RELATION\n";
    return 2;
  }
  kgserve::v1::PredictRequest request;
  request.set_head(argv[2]);
  request.set_relation(argv[3]);
  const auto response = kgserve::Client(argv[1]).Predict(request);
  if (!response.ok()) {
    std::cerr << response.status() << "\n";
    return 1;
  }
  for (const auto& prediction : response->predictions()) std::cout << prediction.label() << "\n";
}
