from graphql import print_schema

from graphmem.server.graphql.schema import schema

if __name__ == "__main__":
    print(print_schema(schema))
