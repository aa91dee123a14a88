<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.outfold</groupId>
    <artifactId>outfold-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>outfold</artifactId>

  <properties>
    <arrow.version>18.3.0</arrow.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.arrow</groupId>
      <artifactId>arrow-c-data</artifactId>
      <version>${arrow.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.arrow</groupId>
      <artifactId>arrow-memory-unsafe</artifactId>
      <version>${arrow.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-nop</artifactId>
      <version>2.0.17</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <!-- javac warns unless it finds the annotations on Arrow's classes. -->
      <groupId>org.checkerframework</groupId>
      <artifactId>checker-qual</artifactId>
      <version>3.49.3</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>${outfold.native}</directory>
        <targetPath>org/outfold/native/${os.arch}</targetPath>
        <includes>
          <include>liboutfold_jvm.so</include>
          <include>liboutfold_jvm.dylib</include>
          <include>outfold_jvm.dll</include>
        </includes>
      </resource>
      <resource>
        <directory>${outfold.root}</directory>
        <targetPath>META-INF</targetPath>
        <includes>
          <include>LICENSE-APACHE</include>
          <include>LICENSE-MIT</include>
        </includes>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <archive>
            <manifestEntries>
              <Automatic-Module-Name>org.outfold</Automatic-Module-Name>
            </manifestEntries>
          </archive>
        </configuration>
        <executions>
          <execution>
            <!-- Before the tests, which run on the jar. -->
            <id>default-jar</id>
            <phase>process-classes</phase>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- Arrow needs java.nio opened. outfold does not. -->
          <argLine>--add-opens=java.base/java.nio=ALL-UNNAMED -XX:TieredStopAtLevel=1 -Xcheck:jni
            -XX:+UnlockDiagnosticVMOptions -XX:+LogVMOutput "-XX:LogFile=${project.build.directory}/jvm.log"</argLine>
          <classesDirectory>${project.build.directory}/${project.build.finalName}.jar</classesDirectory>
          <workingDirectory>${outfold.root}</workingDirectory>
          <systemPropertyVariables>
            <project.version>${project.version}</project.version>
          </systemPropertyVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <configuration>
          <sourceDirectories>
            <sourceDirectory>${project.build.sourceDirectory}</sourceDirectory>
            <sourceDirectory>${project.basedir}/../bench</sourceDirectory>
            <sourceDirectory>${project.basedir}/../example/src</sourceDirectory>
          </sourceDirectories>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
