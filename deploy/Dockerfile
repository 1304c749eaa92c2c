# From the checkout's root:
#   docker build -f deploy/Dockerfile --build-arg TORCH_INDEX=URL -t mergeworth .
# URL is a package index that holds PyTorch's CPU build. The default build for Linux brings gigabytes of CUDA.
ARG PYTHON=python:3.11

FROM ${PYTHON} AS build
ARG TORCH_INDEX
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/mergeworth/bin:$PATH
WORKDIR /source
COPY pyproject.toml .
RUN python -m venv /opt/mergeworth \
 && pip install --no-deps --index-url "${TORCH_INDEX:?name an index with the CPU build of PyTorch}" \
      "$(grep -o 'torch==[0-9.]*' pyproject.toml)"
COPY . .
RUN pip install . && python -c "import torch; assert not torch.version.cuda, 'TORCH_INDEX gave a CUDA build'"

FROM ${PYTHON}-slim
COPY --from=build /opt/mergeworth /opt/mergeworth
RUN useradd --uid 7440 --home-dir /node mergeworth && install -d -m 700 -o mergeworth /node /post
ENV PATH=/opt/mergeworth/bin:$PATH MERGEWORTH_CONFIG=/node
USER 7440
WORKDIR /node
ENTRYPOINT ["mergeworth"]
CMD ["--help"]
