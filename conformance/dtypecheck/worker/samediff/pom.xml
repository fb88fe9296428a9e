<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dtypecheck</groupId>
  <artifactId>samediff-worker</artifactId>
  <version>1</version>
  <!-- Needs -Drelease=1.0.0-M2.1 and -Djavacpp.platform=linux-x86_64, or the like. -->
  <dependencies>
    <dependency>
      <groupId>org.nd4j</groupId>
      <artifactId>samediff-import-onnx</artifactId>
      <version>${release}</version>
      <exclusions>
        <!-- Whole other runtimes, with which ND4J's own tests compare it. -->
        <exclusion><groupId>org.bytedeco</groupId><artifactId>tensorflow-platform</artifactId></exclusion>
        <exclusion><groupId>org.bytedeco</groupId><artifactId>onnxruntime-platform</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.nd4j</groupId>
      <artifactId>nd4j-native</artifactId>
      <version>${release}</version>
    </dependency>
    <dependency>
      <groupId>org.nd4j</groupId>
      <artifactId>nd4j-native</artifactId>
      <version>${release}</version>
      <classifier>${javacpp.platform}</classifier>
    </dependency>
  </dependencies>
</project>
