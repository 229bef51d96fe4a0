#ifndef KGSERVE_SERVER_LOGGING_H_
#define KGSERVE_SERVER_LOGGING_H_

namespace kgserve {

// Sends the log, and that of gRPC and Protobuf, to standard error: a line for each event, whatever
// its text holds.
void StartLogging(bool json);

}  // namespace kgserve

#endif  // KGSERVE_SERVER_LOGGING_H_
