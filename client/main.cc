#include "client/cli/dispatch.h"
#include "client/commands/commands.h"

int main(int count, char** words) {
  return flyball::Dispatch(flyball::AllCommands(), {words + 1, words + count});
}
