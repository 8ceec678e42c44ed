# Runs a suite on a board that has nnbenchd installed. Each job is a test case, with its median time.
metadata:
  format: Lava-Test Test Definition 1.0
  name: nnbench
  description: Neural-network benchmarks on the board's GPU, with verified outputs
  os:
    - debian
    - ubuntu
  scope:
    - functional
    - performance

params:
  # One target of "nnbench suite": a network, a model file, a suite's file or its JSON.
  SUITE: "mobilenet"
  # More targets and options, split at spaces.
  OPTIONS: "--sweep dtype=f32,f16,qasymm8"
  URL: "http://127.0.0.1:8470"
  # If set, the results go to this hub too.
  HUB: ""

run:
  steps:
    - export NNBENCH_URL="$URL"
    - for try in $(seq 60); do nnbench devices >/dev/null 2>&1 && break; sleep 2; done
    - nnbench devices && outcome=pass || outcome=fail
    - lava-test-case nnbenchd-answers --result "$outcome"
    - nnbench suite "$SUITE" $OPTIONS --quiet --format lava && outcome=pass || outcome=fail
    - lava-test-case nnbench-suite --result "$outcome"
    - if [ -n "$HUB" ]; then nnbench farm push --hub "$HUB" && outcome=pass || outcome=fail; fi
    - if [ -n "$HUB" ]; then lava-test-case nnbench-push --result "$outcome"; fi
