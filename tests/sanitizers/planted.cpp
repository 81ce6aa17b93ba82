// Makes the fault that its argument names, for a sanitizer to find.
#include <climits>
#include <string_view>
#include <thread>

int main(int argc, char** argv) {
  const std::string_view fault = argc == 2 ? argv[1] : "";
  int* numbers = new int[2]{INT_MAX, 0};
  if (fault == "overrun") numbers[argc] = 0;
  if (fault == "overflow") numbers[1] = numbers[0] + argc;
  if (fault == "leak") std::thread([&] { numbers = new int[2]; }).join();
  if (fault == "race") {
    const std::jthread other([&] { ++numbers[1]; });
    ++numbers[1];
  }
  delete[] numbers;
  numbers = nullptr;
}
