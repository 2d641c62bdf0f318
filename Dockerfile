# docker build -t ptotransfer .
# docker run --rm --user "$(id -u)" -v "$PWD:/data" ptotransfer fit --config new-store
FROM mambaorg/micromamba:2 AS build

# This PyTorch is for the CPU alone, on OpenBLAS: pip's adds gigabytes of CUDA, and MKL 0.7 GB.
RUN micromamba create --yes --prefix /opt/conda/envs/app --channel conda-forge \
    python=3.11 pip "pytorch=2.13=cpu_generic*" "torchvision=0.28=cpu*" \
    && micromamba create --yes --prefix /opt/conda/envs/tools --channel conda-forge binutils
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY configs configs
COPY data data
COPY ptotransfer ptotransfer
RUN /opt/conda/envs/app/bin/pip install --no-cache-dir .
# Nothing runs on the headers, the libraries' own tests, or POT's debug symbols.
WORKDIR /opt/conda/envs/app
RUN rm -r include \
    && find lib/python3.11/site-packages -type d -name tests ! -path '*/numpy/*' -prune -exec rm -r {} + \
    && find lib/python3.11/site-packages/ot -name '*.so' -exec ../tools/bin/strip --strip-debug {} +

FROM debian:12-slim
COPY --from=build --chown=0:0 /opt/conda/envs/app /opt/conda/envs/app
# W&B's uploader reads the system's certificates.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -r /var/lib/apt/lists
RUN useradd --uid 1000 app && install -d -o app /data
# Caches go under /tmp, and torch is told a user name, so that the image runs under any user id.
ENV PATH=/opt/conda/envs/app/bin:$PATH HOME=/tmp USER=app
USER 1000
WORKDIR /data
ENTRYPOINT ["ptotransfer"]
CMD ["--help"]
