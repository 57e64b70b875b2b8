FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

# First, and in a layer of its own: the usual torch would bring several GB of GPU libraries.
COPY constraints.txt /src/
RUN pip install uv \
    && uv pip install --system --no-cache --no-deps -c /src/constraints.txt --torch-backend=cpu torch \
    && pip uninstall --yes uv

COPY pyproject.toml README.md /src/
COPY graphmem /src/graphmem
RUN pip install -c /src/constraints.txt /src

RUN useradd --create-home --uid 10001 graphmem
USER 10001
WORKDIR /home/graphmem

# The model is part of the image, so that a container starts without the network.
ARG EMBEDDING_MODEL=sentence-transformers/all-MiniLM-L6-v2
ENV GRAPHMEM_EMBEDDING_MODEL=$EMBEDDING_MODEL
RUN python -c "import sys; from graphmem.embedders.models import load_model; load_model(sys.argv[1])" "$EMBEDDING_MODEL"
ENV HF_HUB_OFFLINE=1

EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["graphmem", "serve", "--host", "0.0.0.0", "--port", "8000"]
