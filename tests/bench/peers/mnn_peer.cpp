// Times one of MNN's benchmark models on its OpenCL back end in f32, as nnbenchd times a job: from
// the first enqueue to the end of the wait, with the input already on the device.
//
// Usage: mnn_peer MODEL.mnn buffer|image wide|heavy
// Prints the median in milliseconds, and the model's multiply-accumulates in millions.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include <MNN/Interpreter.hpp>
#include <MNN_generated.h>

namespace
{

std::vector<float> random_values(size_t count, float size)
{
    static std::minstd_rand generator;
    std::uniform_real_distribution<float> spread(-size, size);
    std::vector<float> values(count);
    std::generate(values.begin(), values.end(), [&] { return spread(generator); });
    return values;
}

// The benchmark models come without weights.
void give_weights(MNN::OpT &op)
{
    if (auto *convolution = op.main.AsConvolution2D()) {
        const auto &shape = *convolution->common;
        size_t depth = size_t(shape.kernelX) * shape.kernelY * shape.inputCount / shape.group;
        convolution->weight = random_values(depth * shape.outputCount, std::sqrt(3.0F / depth));
        convolution->bias = random_values(shape.outputCount, 0.1F);
    } else if (auto *scale = op.main.AsScale()) {
        scale->scaleData = random_values(scale->channels, 1);
        scale->biasData = random_values(scale->channels, 0.1F);
    }
}

MNN::Interpreter *load(const char *path)
{
    std::ifstream file(path, std::ios::binary);
    std::string bytes(std::istreambuf_iterator<char>(file), {});
    if (bytes.empty())
        return nullptr;
    auto network = MNN::UnPackNet(bytes.data());
    for (auto &op : network->oplists)
        give_weights(*op);
    flatbuffers::FlatBufferBuilder packed;
    packed.Finish(MNN::Net::Pack(packed, network.get()));
    return MNN::Interpreter::createFromBuffer(packed.GetBufferPointer(), packed.GetSize());
}

double median_ms(MNN::Interpreter &interpreter, MNN::Session *session)
{
    const size_t warm_up = 50, runs = 300;
    MNN::Tensor *output = interpreter.getSessionOutput(session, nullptr);
    std::vector<double> samples;
    for (size_t i = 0; i < warm_up + runs; i++) {
        auto start = std::chrono::steady_clock::now();
        interpreter.runSession(session);
        output->wait(MNN::Tensor::MAP_TENSOR_READ, true);
        std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
        if (i >= warm_up)
            samples.push_back(took.count());
    }
    std::sort(samples.begin(), samples.end());
    return samples[runs / 2];
}

} // namespace

int main(int argc, char **argv)
{
    std::unique_ptr<MNN::Interpreter> interpreter(argc == 4 ? load(argv[1]) : nullptr);
    if (!interpreter) {
        std::fputs("usage: mnn_peer MODEL.mnn buffer|image wide|heavy\n", stderr);
        return 2;
    }
    MNN::BackendConfig backend;
    backend.precision = MNN::BackendConfig::Precision_High;
    backend.power = MNN::BackendConfig::Power_High;
    MNN::ScheduleConfig schedule;
    schedule.type = MNN_FORWARD_OPENCL;
    schedule.mode =
        (std::string(argv[2]) == "image" ? MNN_GPU_MEMORY_IMAGE : MNN_GPU_MEMORY_BUFFER) |
        (std::string(argv[3]) == "heavy" ? MNN_GPU_TUNING_HEAVY : MNN_GPU_TUNING_WIDE);
    schedule.backendConfig = &backend;
    MNN::Session *session = interpreter->createSession(schedule);
    int backends[4] = {};
    if (!session || !interpreter->getSessionInfo(session, MNN::Interpreter::BACKENDS, backends) ||
        backends[0] != MNN_FORWARD_OPENCL) {
        std::fputs("MNN did not take an OpenCL device; it only takes GPUs\n", stderr);
        return 1;
    }

    MNN::Tensor *input = interpreter->getSessionInput(session, nullptr);
    MNN::Tensor staged(input, input->getDimensionType());
    std::vector<float> pixels = random_values(staged.elementSize(), 1);
    std::copy(pixels.begin(), pixels.end(), staged.host<float>());
    input->copyFromHostTensor(&staged);

    float mega_macs = 0;
    interpreter->getSessionInfo(session, MNN::Interpreter::FLOPS, &mega_macs);
    std::printf("%.6f %.1f\n", median_ms(*interpreter, session), mega_macs);
    return 0;
}
