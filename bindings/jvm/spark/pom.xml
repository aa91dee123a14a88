<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.outfold</groupId>
    <artifactId>outfold-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>outfold-spark</artifactId>

  <properties>
    <!-- The tests' cluster is PyPI's pyspark, which must be of the same version. -->
    <spark.version>4.3.0</spark.version>
    <scala.version>2.13</scala.version>
    <scala.patch>18</scala.patch>
    <spark.classifier/>
    <spark.build>${project.basedir}/target/spark4</spark.build>
  </properties>

  <profiles>
    <profile>
      <id>spark3</id>
      <properties>
        <spark.version>3.5.10</spark.version>
        <scala.version>2.12</scala.version>
        <scala.patch>18</scala.patch>
        <spark.classifier>spark3</spark.classifier>
        <spark.build>${project.basedir}/target/spark3</spark.build>
      </properties>
    </profile>
  </profiles>

  <dependencies>
    <dependency>
      <groupId>org.outfold</groupId>
      <artifactId>outfold</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib_${scala.version}</artifactId>
      <version>${spark.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <!-- Maven would take an older one from a dependency of Spark's. -->
      <groupId>org.scala-lang</groupId>
      <artifactId>scala-library</artifactId>
      <version>${scala.version}.${scala.patch}</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${spark.build}</directory>
    <resources>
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
        <artifactId>maven-compiler-plugin</artifactId>
        <configuration>
          <compilerArgs combine.children="append">
            <!-- Spark's own jars draw these. -->
            <arg>-Xlint:-path,-classfile</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <classifier>${spark.classifier}</classifier>
        </configuration>
        <executions>
          <execution>
            <!-- Before the tests, whose executors get only the jars. -->
            <id>default-jar</id>
            <phase>process-classes</phase>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- spark-submit opens these packages too. -->
          <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g
            --add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/java.lang.invoke=ALL-UNNAMED
            --add-opens=java.base/java.io=ALL-UNNAMED --add-opens=java.base/java.net=ALL-UNNAMED
            --add-opens=java.base/java.nio=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED
            --add-opens=java.base/java.util.concurrent=ALL-UNNAMED --add-opens=java.base/sun.nio.ch=ALL-UNNAMED
            --add-opens=java.base/sun.util.calendar=ALL-UNNAMED --add-opens=java.base/sun.security.action=ALL-UNNAMED
          </argLine>
          <workingDirectory>${outfold.root}</workingDirectory>
          <environmentVariables>
            <SPARK_LOCAL_IP>127.0.0.1</SPARK_LOCAL_IP>
            <SPARK_SCALA_VERSION>${scala.version}</SPARK_SCALA_VERSION>
          </environmentVariables>
          <systemPropertyVariables>
            <outfold.jar>${project.basedir}/../outfold/target/outfold-${project.version}.jar</outfold.jar>
            <outfold.build>${project.build.directory}</outfold.build>
          </systemPropertyVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <configuration>
          <sourceDirectories>
            <sourceDirectory>${project.build.sourceDirectory}</sourceDirectory>
            <sourceDirectory>${project.basedir}/bench</sourceDirectory>
          </sourceDirectories>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
