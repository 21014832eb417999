// Classifies through ONNX Runtime and Systile's execution provider. It links nothing of Systile's.
//
//   classify libsystile_provider.so MODEL.onnx SAMPLES.npy < INPUTS
//
// INPUTS holds the raw float32 values of any number of inputs.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: classify PROVIDER.so MODEL.onnx SAMPLES.npy < INPUTS");
  Ort::Env env;
  env.RegisterExecutionProviderLibrary("Systile", argv[1]);
  std::vector<Ort::ConstEpDevice> devices = env.GetEpDevices();
  std::erase_if(devices,
                [](auto device) { return device.EpName() != std::string("SystileExecutionProvider"); });
  const std::unordered_map<std::string, std::string> settings{{"device", "ref"}, {"calibrate", argv[3]}};
  Ort::SessionOptions options;
  options.AppendExecutionProvider_V2(env, devices, settings);
  Ort::Session session(env, argv[2], options);

  std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  std::ranges::replace(shape, -1, 1);
  Ort::Value input =
      Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size());
  const auto bytes = static_cast<std::streamsize>(input.GetTensorSizeInBytes());
  const std::string names[] = {session.GetInputNames().at(0), session.GetOutputNames().at(0)};
  const char* ends[] = {names[0].c_str(), names[1].c_str()};
  while (std::cin.read(static_cast<char*>(input.GetTensorMutableRawData()), bytes)) {
    const std::vector<Ort::Value> outputs = session.Run(Ort::RunOptions(), &ends[0], &input, 1, &ends[1], 1);
    const auto* scores = outputs[0].GetTensorData<float>();
    const size_t classes = outputs[0].GetTensorTypeAndShapeInfo().GetElementCount();
    std::cout << std::max_element(scores, scores + classes) - scores << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
