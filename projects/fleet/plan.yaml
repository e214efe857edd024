# One convolution, with and without MIOpen's GEMM solvers. The lines in comments take it to a cluster.
name: gemm-solvers
job: validate --cmd "convfp16 -n 8 -c 64 -H 28 -W 28 -k 64 -y 3 -x 3 -p 1 -q 1 -F 1" --repeats 3
matrix:
  MIOPEN_DEBUG_CONV_GEMM: [1, 0]
  # rocm: [/opt/rocm-6.4.1, /opt/rocm-7.0.0]
  # partition: [mi250, mi300]
# slurm:
#   gres: gpu:1
timeout_minutes: 30
