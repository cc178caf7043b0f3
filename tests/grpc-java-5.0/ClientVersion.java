package fixture;

final class ClientVersion {
    static final String NAME = "gRPC Java 5.0.7";

    private ClientVersion() {}
}
